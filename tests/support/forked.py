"""Run main.py in a fork of a process that has warmed up already, which is most of a short run's time."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path


def run_forked(argv, cwd, env, machine, timeout):
    """Returns the exit code, stdout and stderr. `machine` is the traits and paths of machine.py."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.warm_up"])
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for path in streams:
            path.touch()
        process = context.Process(target=_become_the_program, args=(argv, cwd, env, streams, machine))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, "it did not end in time"
        finally:
            process.kill()
        return process.exitcode, streams[1].read_bytes(), streams[2].read_bytes()


def _become_the_program(argv, cwd, env, streams, machine):
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY if number else os.O_RDONLY), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    traits, paths = machine
    if traits:
        from tests.support.machine import take_on

        take_on(traits, paths)
    sys.argv = argv
    runpy.run_path(argv[0], run_name="__main__")
