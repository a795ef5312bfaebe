"""What the benchmarks share: timing, peak memory and a table."""

import compileall
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

DISSENSUS = (sys.executable, "-m", "dissensus")


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_megabytes: float
    stdout: str


def run(*command, **environment) -> Run:
    """Run a command to its end, with extra environment variables. The peak is in the units of Linux."""
    start = time.perf_counter()
    with subprocess.Popen(
        [str(part) for part in command], stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1000, stdout)


def compile_as_installed(folder: Path) -> None:
    """pip does so for the peers. A checkout may have no bytecode, and then compiles anew on every run."""
    compileall.compile_dir(folder, quiet=1)


def best_seconds(function, repeats=3) -> float:
    """The quickest of a few calls: a busy machine only ever adds time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def has_vnni() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "vnni" in info.read_text()


def print_table(headers, rows) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
