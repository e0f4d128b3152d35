"""What a command has to tell, in a form that both the terminal and HTML can show."""

from collections.abc import Callable
from dataclasses import dataclass

# Called during long work with the name of the current stage and the share of the whole done.
Progress = Callable[[str, float], None]


def no_progress(stage: str, done: float) -> None:
    """For callers that show no progress."""


@dataclass(frozen=True)
class Section:
    """A titled table of plain text. With no header, the rows are names and values."""

    title: str
    rows: tuple[tuple[str, ...], ...] = ()
    header: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
