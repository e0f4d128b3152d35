"""An account of what was read, so that nothing goes missing in silence."""

from collections import Counter, defaultdict
from pathlib import Path

from monitor.formats.names import listed
from monitor.summary import Section

_MOST_WORDS = 20  # kept for each tag
_MOST_ROWS = 40


class Tally:
    def __init__(self) -> None:
        self.files = 0
        self.samples = 0
        self.missing: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by tag, then cause
        self.skipped: Counter[str] = Counter()  # rows, by cause
        self._notes: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._warnings: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def note(self, path: Path | None, text: str, *, warn: bool = False) -> None:
        """The same remark on many files is made once."""
        files = (self._warnings if warn else self._notes)[text]
        if path:
            files[path.name] = None

    def miss(self, tag: str, causes: Counter[str]) -> None:
        counts = self.missing[tag]
        for cause, count in causes.most_common():
            counts[cause if cause in counts or len(counts) < _MOST_WORDS else "other"] += count

    def sections(self, *facts: tuple[str, str]) -> tuple[Section, ...]:
        rows = [("Files", f"{self.files:,}"), ("Samples", f"{self.samples:,}"), *facts]
        rows += [(f"Rows {cause}", f"{n:,}") for cause, n in self.skipped.items() if n]
        read = Section(
            "Recordings", tuple(rows), notes=_said(self._notes), warnings=_said(self._warnings)
        )
        worst = sorted(self.missing.items(), key=lambda item: -item[1].total())
        table = [
            (
                tag,
                f"{causes.total():,}",
                listed((f"{cause} ({n:,})" for cause, n in causes.most_common()), 4),
            )
            for tag, causes in worst
            if causes.total()
        ]
        if not table:
            return (read,)
        rest = [f"{tag} ({count})" for tag, count, _ in table[_MOST_ROWS:]]
        notes = (f"Also {listed(rest, len(rest))}.",) if rest else ()
        header = ("Tag", "Missing", "Because")
        return read, Section("Missing readings", tuple(table[:_MOST_ROWS]), header, notes)


def _said(remarks: dict[str, dict[str, None]]) -> tuple[str, ...]:
    return tuple(
        f"{listed(files, 3)}: {text}" if files else text for text, files in remarks.items()
    )
