"""What throwing a trial's writes away adds to opening a file: python benchmarks/trial_overhead.py"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gpuwhy.jobs.prove.throwaway import Throwaway

FILES, ROUNDS = 2000, 10
# As a data loader does, it opens each file once.
LOADER = f"""
import time
def seconds(first):
    began = time.perf_counter()
    for number in range(first, first + {FILES}):
        open(f"data/{{number}}", "rb").close()
    return time.perf_counter() - began
print(min(map(seconds, range(0, {FILES * ROUNDS}, {FILES}))) / {FILES})
"""


def main() -> None:
    command = [sys.executable, "-c", LOADER]
    with tempfile.TemporaryDirectory() as folder, Throwaway() as place, place.trial(command, os.environ, {}) as trial:
        Path(folder, "data").mkdir()
        for number in range(FILES * ROUNDS):
            Path(folder, "data", str(number)).touch()
        for name, launcher in (("bare", []), ("in a trial", trial.launcher)):
            seconds = float(subprocess.check_output(launcher + command, cwd=folder, env=trial.environment))
            print(f"{name}: {seconds * 1e6:.0f} microseconds a file")


if __name__ == "__main__":
    main()
