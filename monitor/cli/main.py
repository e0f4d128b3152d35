"""The `monitor` command. Only the chosen command's module is imported, so help is quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from monitor.errors import InputError, MonitorError

COMMANDS = {
    "demo": "run the worker on a simulated plant, with no broker",
    "fit": "fit a model to good history",
    "inspect": "show what a model was fitted on, and its held-out figures",
    "score": "score recordings with the daemon's engine",
    "evaluate": "measure detection, false alarms and delay on recordings",
    "replay": "publish recordings to Kafka",
    "check": "validate the settings, models, broker and topics",
    "run": "run the daemon",
}
FITS = {
    "continuous": "fit kernel CCA to a continuous unit's normal running",
    "batch": "fit multiway PCA to good batches",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 2 bad usage or input, 1 anything else."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # On matrices of this size, more threads mostly spin. It must be said before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parser(words).parse_args(words)
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (MonitorError, OSError) as error:
        from monitor.report.terminal import say

        say(f"monitor: {error}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("monitor: interrupted", file=sys.stderr)
        return 1
    return 0


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="monitor", description="Watch batch and continuous plant units for faults."
    )
    if words == ["--version"]:
        from importlib.metadata import version

        parser.version = version("monitor")  # type: ignore[attr-defined]
    parser.add_argument("--version", action="version")
    commands = _add_commands(parser, COMMANDS)
    fits = _add_commands(commands.pop("fit"), FITS)
    commands.update({f"fit_{kind}": command for kind, command in fits.items()})

    name = "_".join(words[: 2 if words[:1] == ["fit"] else 1])
    if name in commands:
        module = import_module(f"monitor.cli.{name}")
        module.add_arguments(commands[name])
        commands[name].set_defaults(run=module.run)
    return parser


def _add_commands(
    parser: argparse.ArgumentParser, purposes: dict[str, str]
) -> dict[str, argparse.ArgumentParser]:
    group = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")
    return {
        name: group.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        for name, purpose in purposes.items()
    }
