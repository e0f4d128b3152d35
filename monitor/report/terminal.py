"""Tables and progress bars for a terminal. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from monitor.summary import Progress, Section, no_progress

PIPE_WIDTH = 400  # where nobody is looking, a row stays on one line


def printable(text: str) -> str:
    """Text that cannot move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(sections: Iterable[Section], stderr: bool = False) -> None:
    file = sys.stderr if stderr else sys.stdout
    console = Console(file=file, highlight=False, width=None if file.isatty() else PIPE_WIDTH)
    for section in sections:
        console.print(Text(printable(section.title), "bold"))
        if section.rows:
            console.print(Padding(_table(section), (0, 0, 0, 2), expand=False))
        for note in section.notes:
            console.print(Text(f"  {printable(note)}"))
        for warning in section.warnings:
            console.print(Text(f"  Warning: {printable(warning)}", "yellow"))
        console.print()


def _table(section: Section) -> Table:
    rule = box.SIMPLE_HEAD if section.header else None
    table = Table(box=rule, show_header=bool(section.header), show_edge=False, pad_edge=False)
    for name in section.header or [""] * len(section.rows[0]):
        table.add_column(Text(printable(name)), overflow="fold")
    for row in section.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, done: bar.update(task, description=printable(stage), completed=done)
