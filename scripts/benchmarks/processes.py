"""What another process has used, from Linux's /proc."""

import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.kafka import MONITOR

MIB = 1 << 20


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    """The most that was ever resident; 0 once the process has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / MIB if found else 0.0


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    mib: float


def monitor(*arguments: object) -> Usage:
    """Run a `monitor` command to its end."""
    start, mib = time.perf_counter(), 0.0
    command = [*MONITOR, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        # Polled, since the peak that `wait4` reports includes that of the parent before the fork.
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            mib = max(mib, peak_mib(process.pid))
            time.sleep(0.005)
        usage = Usage(time.perf_counter() - start, cpu_seconds(process.pid), mib)
        if process.wait():
            raise RuntimeError(f"monitor {arguments[0]}: {process.stderr.read().decode()}")
    return usage
