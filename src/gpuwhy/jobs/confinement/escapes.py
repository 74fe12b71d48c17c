"""Programs whose work is done where no confinement reaches: by a daemon, by root, or on another machine."""

from __future__ import annotations

import os
import re

_ESCAPES = re.compile(
    r"docker(-compose)?|nvidia-docker|podman|nerdctl|apptainer|singularity|enroot|bwrap|kubectl"
    r"|srun|sbatch|salloc|qsub|qrsh|bsub|jsrun|pjsub|condor_submit|ssh|pdsh|sky|modal|ray"
    r"|sudo|su|doas|systemd-run|tmux|screen|scp|sftp|aws|gsutil|gcloud|azcopy|rclone|s5cmd"
    # Under WSL, Windows runs these.
    r"|.+\.exe"
)


def escapes(program: str) -> bool:
    return bool(_ESCAPES.fullmatch(os.path.basename(program)))
