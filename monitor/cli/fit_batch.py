"""`monitor fit batch`: learn what good batches look like."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.cli.fitting import add_fit_arguments, finish, load, names
from monitor.report.terminal import progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    add_fit_arguments(parser)
    add = parser.add_argument
    add("--components", type=int, metavar="N", help="default: chosen by cross-validation")
    add("--forecast", choices=("calibrated", "isotropic"), default="calibrated")
    add("--align", choices=("auto", "warp", "none"), default="auto")
    add("--exclude", type=names, action="extend", default=[], metavar="ID,ID")


def run(args: Namespace) -> None:
    history = load(args, batch=True)
    options = BatchOptions(args.components, args.forecast, args.align, exclude=tuple(args.exclude))
    with progress_bar() as progress:
        model = fit_batch(history, options, progress)
    finish(args, model, history)
