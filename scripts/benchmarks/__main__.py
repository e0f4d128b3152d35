"""Measure the monitor beside the alternatives, and print a Markdown table."""

import argparse
import os
import platform
import re
import signal
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

from scripts.benchmarks import commands, response, singly, throughput
from scripts.benchmarks.workshop import Workshop

MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        throughput.daemon,
        throughput.units,
        throughput.quix,
        throughput.stress,
        throughput.batches,
        singly.bibmon,
        singly.process_improve,
        response.latency,
        response.pages,
        commands.startup,
        commands.score,
        commands.formats,
        throughput.growth,
        throughput.workers,
    )
}


def parse_arguments() -> argparse.Namespace:
    listing = [f"  {name:<16} {measure.__doc__}" for name, measure in MEASURES.items()]
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog="\n".join(["rows:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all of them")
    parser.add_argument(
        "--scale", type=float, default=1, help="of the loads; below 1 is quick and rough"
    )
    args = parser.parse_args()
    if unknown := [name for name in args.rows if name not in MEASURES]:
        parser.error(f"there is no row {unknown[0]}; the rows are {', '.join(MEASURES)}")
    if not 0 < args.scale <= 10:
        parser.error("--scale is above 0 and at most 10")
    return args


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    name = model[1] if model else platform.machine()
    return f"{cores} cores of {name}, Python {platform.python_version()}"


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    start, failed = time.monotonic(), []
    print("| What | Measured | Target | Met |\n|---|---|---|---|", flush=True)
    with ExitStack() as closing:
        folder = closing.enter_context(tempfile.TemporaryDirectory(prefix="monitor-benchmark-"))
        shop = Workshop(Path(folder), args.scale, closing)
        for name in args.rows or MEASURES:
            try:
                for row in MEASURES[name](shop):
                    met = "yes" if row.met else "**no**"
                    print(f"| {row.what} | {row.measured} | {row.target} | {met} |", flush=True)
            except Exception:  # the other rows are still worth having
                traceback.print_exc()
                failed.append(name)
    minutes = (time.monotonic() - start) / 60
    print(f"\n{machine()}; scale {args.scale:g}; {minutes:.1f} minutes.")
    if failed:
        sys.exit(f"Could not measure: {', '.join(failed)}")


try:
    main()
except KeyboardInterrupt:
    sys.exit("interrupted")
