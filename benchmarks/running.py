"""Runs a command to its end, for its time and its memory."""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    gib: float  # the peak of the whole process tree, counting shared pages once


def run(*command: object, memory: bool = False, python: str = sys.executable) -> Cost:
    with tempfile.TemporaryFile("w+") as errors:
        began, peak = time.monotonic(), [0]
        process = subprocess.Popen([python, *map(str, command)], stdout=subprocess.DEVNULL, stderr=errors)

        def watch() -> None:
            while process.returncode is None:
                with contextlib.suppress(psutil.Error):
                    tree = [root := psutil.Process(process.pid), *root.children(recursive=True)]
                    peak[0] = max(peak[0], sum(each.memory_full_info().pss for each in tree))
                time.sleep(0.1)

        if memory:
            threading.Thread(target=watch, daemon=True).start()
        if process.wait():
            errors.seek(0)
            sys.exit(errors.read())
        return Cost(time.monotonic() - began, peak[0] / 2**30)


def whoplays(*arguments: object, memory: bool = False) -> Cost:
    return run("-m", "whoplays_tools", *arguments, memory=memory)
