"""What a new process costs, imports included."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

MEASURED = """
import resource, sys, time
try:
    exec(sys.argv.pop(1))
finally:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "linux":  # where that counts the parent's memory too
        peak = 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    print(time.process_time(), peak / 1e6)
"""


class Cost(NamedTuple):
    seconds: float  # of CPU
    megabytes: float  # at its peak


def script(code: str, *arguments: str, folder: str | Path) -> Cost:
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURED, code, *arguments], cwd=folder
    )
    return Cost(*map(float, printed.split()[-2:]))


def command(line: str, folder: str | Path) -> Cost:
    return script("from mgnam_bench.cli import main; main()", *line.split(), folder=folder)
