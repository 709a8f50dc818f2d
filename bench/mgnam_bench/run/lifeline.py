"""A worker's first act. It imports nothing heavy, so that it acts before the slow imports."""

import ctypes
import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

PR_SET_PDEATHSIG = 1


def end_with(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # this works even while native code holds the interpreter's lock
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=exit_after, args=[parent], daemon=True).start()


def exit_after(pid: int) -> None:
    """Ask after the process itself: on Windows `os.getppid` does not change when it dies."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
