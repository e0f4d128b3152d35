"""Figures that may not exist, such as the delay of a fault that was never caught."""

from collections.abc import Iterable
from statistics import fmean
from typing import SupportsFloat

from monitor.times import SECOND, duration

ABSENT = "-"


def ratio(part: SupportsFloat, whole: SupportsFloat) -> float | None:
    return float(part) / float(whole) if whole else None


def mean(figures: Iterable[float | None]) -> float | None:
    given = [figure for figure in figures if figure is not None]
    return fmean(given) if given else None


def percent(share: float | None) -> str:
    return ABSENT if share is None else f"{100 * share:.1f} %"


def number(figure: float | None) -> str:
    return ABSENT if figure is None else f"{round(figure, 3):,.6g}"


def span(seconds: float | None) -> str:
    return ABSENT if seconds is None else duration(seconds * SECOND) if seconds else "0"
