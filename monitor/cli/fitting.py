"""What `fit continuous` and `fit batch` share: the data that go in and the file that comes out."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.batch.model import BatchModel
from monitor.cli.outputs import check_outputs
from monitor.cli.reading import add_reading_arguments, parse_time, read_options
from monitor.continuous.model import ContinuousModel
from monitor.engine.fitted import Fitted
from monitor.engine.running import Running
from monitor.errors import InputError
from monitor.formats.model_file import save_model
from monitor.formats.names import Spellings
from monitor.formats.recordings import load_history
from monitor.report.terminal import progress_bar, say, show
from monitor.samples import History
from monitor.stats.runs import Runs
from monitor.times import iso


def add_fit_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA", help="recordings of good running")
    add("-o", "--output", required=True, type=Path, metavar="MODEL")
    add("--tags", type=names, action="extend", metavar="A,B", help="use only these tags")
    add("--ignore", type=names, action="extend", metavar="A,B", help="leave these tags out")
    add("--from", dest="since", metavar="TIME", help="leave out what came before this")
    add("--to", dest="until", metavar="TIME", help="leave out what came at or after this")
    add("--running", metavar="CONDITION", help="when the unit runs, such as 'FEED > 10'")
    add("--report", type=Path, metavar="FILE.html", help="also write the results as one page")
    add_reading_arguments(parser)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a rate: write it like 0.01 or 1%") from None


def spelled(tag: str, tags: Sequence[str]) -> str | None:
    """The one of `tags` that is meant, whatever the case or padding."""
    index = Spellings(tags).find(tag)
    return None if index is None else tags[index]


def load(args: Namespace, kpis: Sequence[str] = (), batch: bool = False) -> History:
    check_outputs([args.output, args.report], args.data)
    running = _running(args)
    tags, ignore = args.tags, args.ignore or []
    only_condition = False  # the running tag is read, but is not for the model
    if running:
        if tags and not spelled(running.tag, [*tags, *kpis]):
            tags, only_condition = [*tags, running.tag], True
        if ignored := spelled(running.tag, ignore):
            ignore, only_condition = [tag for tag in ignore if tag != ignored], True

    with progress_bar() as progress:
        history, notes = load_history(
            args.data,
            read_options(args),
            tags=tags,
            ignore=ignore,
            kpis=kpis,
            batch=batch,
            progress=progress,
        )
    show(notes)
    history = _in_window(history, args, batch)
    if running:
        history = _while_running(history, running, only_condition)
    return history


def finish(args: Namespace, model: ContinuousModel | BatchModel, history: History) -> None:
    running = _running(args)
    if running and (tag := spelled(running.tag, [*model.tags, *model.constants])):
        running = replace(running, tag=tag)
    fitted = Fitted.of(model, history, [path.name for path in args.data], running)
    save_model(fitted, args.output)
    show(fitted.summary())
    say(f"Wrote {args.output}")
    if args.report:
        from monitor.report.html import write_fit_report

        write_fit_report(args.report, fitted)
        say(f"Wrote {args.report}")


def _running(args: Namespace) -> Running | None:
    return Running.parse(args.running) if args.running else None


def _in_window(history: History, args: Namespace, batch: bool) -> History:
    """The rows from --from up to --to. A batch is kept only if all of it lies there."""
    times = history.samples.times
    inside = np.ones(len(times), dtype=bool)
    if args.since:
        inside &= times >= parse_time(args.since, read_options(args))
    if args.until:
        inside &= times < parse_time(args.until, read_options(args))
    if inside.all():
        return history
    if batch:
        runs = Runs.starting(np.isinf(history.steps()))
        inside = np.logical_and.reduceat(inside, runs.first)[runs.run]
    if not inside.any():
        raise InputError(
            f"no {'whole batch' if batch else 'row'} lies between --from and --to; "
            f"the data run from {iso(int(times.min()))} to {iso(int(times.max()))}"
        )
    return replace(history, samples=history.samples.take(np.flatnonzero(inside)))


def _while_running(history: History, running: Running, only_condition: bool) -> History:
    samples = history.samples
    tag = spelled(running.tag, samples.tags)
    if tag is None:
        raise InputError(f"--running: the data have no tag {running.tag!r}")
    runs = Runs.starting(np.isinf(history.steps()))
    stopped = runs.hold(running.stopped(samples.select((tag,)).values), np.zeros((len(runs), 1)))
    if stopped.all():
        raise InputError(f"--running: '{running}' holds in no row of the data")
    say(f"Left out {int(stopped.sum()):,} rows in which '{running}' does not hold")
    if only_condition:
        samples = samples.select(tuple(other for other in samples.tags if other != tag))
    return replace(history, samples=samples.take(np.flatnonzero(stopped == 0)))
