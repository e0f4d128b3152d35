"""Learn normal running of a continuous unit, and how its KPIs depend on its tags."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import TypeVar

from monitor.cli.fitting import add_fit_arguments, finish, load, share, spelled
from monitor.continuous.fit import fit_continuous
from monitor.continuous.options import ContinuousOptions
from monitor.errors import InputError
from monitor.report.terminal import progress_bar
from monitor.stats.cca import SPLITS
from monitor.times import parse_duration

T = TypeVar("T")


def add_arguments(parser: ArgumentParser) -> None:
    add_fit_arguments(parser)
    add = parser.add_argument_group("the model").add_argument
    add("--kpi", action="append", default=[], metavar="TAG", help="a KPI; repeat for several")
    add("--method", choices=SPLITS, default="mkcca", help="the split: SVD (default) or GSVD")
    add(
        "--false-alarm-rate",
        type=share,
        default=ContinuousOptions().false_alarm_rate,
        metavar="RATE",
        help="the most normal samples that may be flagged, as 0.01 or 1%% (the default)",
    )
    for option, value, meaning in (
        ("--tolerance", "AMOUNT", "the move that matters (default: 3 standard deviations)"),
        ("--spec", "LOW:HIGH", "specification limits; leave one out for a one-sided limit"),
        ("--dead-time", "DURATION", "how late readings come, such as 30min (default: found)"),
    ):
        add(option, action="append", default=[], metavar=f"[KPI=]{value}", help=meaning)


def run(args: Namespace) -> None:
    # Built once before the data are read, so that a slip in an option is reported at once.
    _options(args, args.kpi)
    history = load(args, kpis=args.kpi)
    tags = history.samples.tags
    options = _options(args, [spelled(kpi, tags) or kpi for kpi in args.kpi])
    with progress_bar() as progress:
        model = fit_continuous(history, options, progress)
    finish(args, model, history)


def _options(args: Namespace, kpis: Sequence[str]) -> ContinuousOptions:
    kpis = tuple(dict.fromkeys(kpis))
    return ContinuousOptions(
        kpis=kpis,
        method=args.method,
        false_alarm_rate=args.false_alarm_rate,
        tolerances=_by_kpi("--tolerance", args.tolerance, kpis, float, "0.5"),
        specifications=_by_kpi("--spec", args.spec, kpis, _limits, "4.5:5.2"),
        dead_times=_by_kpi("--dead-time", args.dead_time, kpis, parse_duration, "30min"),
    )


def _by_kpi(
    option: str, texts: list[str], kpis: Sequence[str], parse: Callable[[str], T], example: str
) -> dict[str, T]:
    """Read `KPI=VALUE`. With a single KPI, its name may be left out."""
    values = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if not name and len(kpis) != 1:
            raise InputError(
                f"{option} {text}: name a KPI with --kpi, and write {option} KPI={example}"
            )
        try:
            values[(spelled(name, kpis) or name) if name else kpis[0]] = parse(value)
        except ValueError:
            raise InputError(f"{option} {text}: write it like {option} KPI={example}") from None
    return values


def _limits(text: str) -> tuple[float, float]:
    low, high = text.split(":")
    return float(low.strip() or "-inf"), float(high.strip() or "inf")
