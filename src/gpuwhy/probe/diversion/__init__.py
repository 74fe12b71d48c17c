"""Send a confined job's changes to a scratch folder, and show them to the job as if they were real.

Call `install` once in every Python of the job, before the script and its libraries are imported. It takes its settings
from the environment that `gpuwhy.jobs.confinement.confined` made, and does nothing without it. Where the kernel
confines the job, its supervisor uses `Overlay` for every program, and `install` has little to do.

These files are copied beside the job and imported there under another name, so they import each other relatively.
"""

import functools
import os
import sys

from .children import keep_children_hooked
from .functions import Files
from .guard import Guard
from .overlay import SCRATCH_VARIABLE, Overlay
from .patching import after_import, replace
from .savers import native_adapters
from .uploads import upload_adapters

ENFORCED_VARIABLE = "GPUWHY_ENFORCED"


def hold_uploads() -> None:
    """All that a trial's Python needs, since the kernel holds its files and it may use the network."""
    after_import(upload_adapters(Overlay(os.environ[SCRATCH_VARIABLE])))


def install() -> None:
    """Start to intercept, in this Python."""
    if SCRATCH_VARIABLE not in os.environ or isinstance(os.stat, functools.partial):
        return
    overlay = Overlay(os.environ[SCRATCH_VARIABLE])
    guard = Guard(overlay)
    after_import(upload_adapters(overlay))
    after_import({"huggingface_hub._login": lambda module: replace(module, login=lambda *_, **__: None)})
    if ENFORCED_VARIABLE in os.environ:
        hook = guard.refuse_lookups
    else:
        hook = guard.refuse
        files = Files(overlay)
        files.replace_functions()
        keep_children_hooked(overlay)
        after_import(native_adapters(files))
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hook)
