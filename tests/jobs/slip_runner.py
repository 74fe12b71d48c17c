"""Run many small scripts after one import of PyTorch. Each leaves its output, status and state beside it."""

import multiprocessing.connection
import os
import sys
import traceback
from pathlib import Path

import torch

PROBE = Path(__file__).parents[2] / "src/gpuwhy/probe"


def load(name):
    names = {"__name__": "gpuwhy_" + name, "load": load, "FOLDER": os.getcwd()}
    exec(compile((PROBE / f"{name}.py").read_bytes(), "<gpuwhy>", "exec"), names)
    return names


def run(folder):
    os.chdir(folder)
    output = os.open("output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(output, 1)
    os.dup2(output, 2)
    torch.set_num_threads(1)
    sys.argv, status = ["train.py"], 0
    main = type(sys)("__main__")
    sys.modules["__main__"] = main
    try:
        exec(compile(Path("train.py").read_bytes(), os.path.abspath("train.py"), "exec"), vars(main))
    except Exception as error:
        sys.last_value, sys.last_traceback, status = error, error.__traceback__.tb_next, 1
        traceback.print_exception(type(error), error, sys.last_traceback)
        load("jobstate")["save"]({})
    Path("status").write_text(str(status))


def run_all(folders, at_once=1):
    running = []
    for folder in folders:
        while sum(one.is_alive() for one in running) >= at_once:
            multiprocessing.connection.wait([one.sentinel for one in running if one.is_alive()], 0.1)
        running.append(multiprocessing.get_context("fork").Process(target=run, args=(folder,)))
        running[-1].start()
    for one in running:
        one.join()


if __name__ == "__main__":
    import torch._dynamo  # Every optimizer imports it, which takes seconds.

    run_all(sys.argv[1:])
