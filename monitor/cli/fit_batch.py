"""Learn the course of a good batch, and how to forecast its end."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from monitor.batch.fit import fit_batch
from monitor.batch.options import ALIGNMENTS, FORECASTS, BatchOptions
from monitor.cli.fitting import add_fit_arguments, finish, load, names, share, spelled
from monitor.cli.outputs import check_outputs
from monitor.cli.reading import read_options
from monitor.formats.quality import read_quality
from monitor.report.terminal import progress_bar


def add_arguments(parser: ArgumentParser) -> None:
    add_fit_arguments(parser)
    add = parser.add_argument_group("the model").add_argument
    defaults = BatchOptions()
    add("--components", type=int, metavar="N", help="default: chosen by cross-validation")
    add(
        "--forecast",
        choices=FORECASTS,
        default=defaults.forecast,
        help="the forecast's covariance: measured on held-out batches (default), or as published",
    )
    add(
        "--align",
        choices=ALIGNMENTS,
        default=defaults.align,
        help="warp time when the batches differ in length (default), always, or never",
    )
    add("--indicator", metavar="TAG", help="align by this tag, such as the total fed so far")
    add("--exclude", type=names, action="extend", metavar="ID,ID", help="leave these batches out")
    add("--quality", type=Path, metavar="FILE", help="final results to forecast, a row per batch")
    add(
        "--false-alarm-rate",
        type=share,
        default=defaults.false_alarm_rate,
        metavar="RATE",
        help="the share of good batches that may ever alarm, as 0.05 or 5%% (the default)",
    )


def run(args: Namespace) -> None:
    if args.quality:
        check_outputs([args.output, args.report], [args.quality])
    options = BatchOptions(
        components=args.components,
        forecast=args.forecast,
        align=args.align,
        indicator=args.indicator,
        exclude=tuple(args.exclude or ()),
        false_alarm_rate=args.false_alarm_rate,
        quality=read_quality(args.quality, read_options(args)) if args.quality else {},
    )
    history = load(args, batch=True)
    if args.indicator and (tag := spelled(args.indicator, history.samples.tags)):
        options = replace(options, indicator=tag)
    with progress_bar() as progress:
        model = fit_batch(history, options, progress)
    finish(args, model, history)
