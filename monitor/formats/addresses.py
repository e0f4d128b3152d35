"""Splits an address, such as `site.line1.TI100`, into a unit and a tag."""

import re
from collections.abc import Sequence

MAX_ADDRESS = 1024  # characters

_GROUPS = {"{unit}": "(?P<unit>.+?)", "{tag}": "(?P<tag>.+?)", "*": ".+?"}


class Addresses:
    def __init__(self, templates: Sequence[str]) -> None:
        self._patterns = [_compile(template) for template in templates]

    def split(self, address: str) -> tuple[str | None, str] | None:
        """By the first template that fits. The unit is None if that template has none."""
        for pattern in self._patterns:
            if found := pattern.fullmatch(address):
                return found.groupdict().get("unit"), found["tag"]
        return None


def _compile(template: str) -> re.Pattern[str]:
    """Each wildcard ends where the text after it first occurs, so nothing is tried twice."""
    start, *rest = re.split(r"(\{unit\}|\{tag\}|\*)", template)
    steps = [
        _GROUPS[each] + re.escape(text) for each, text in zip(rest[::2], rest[1::2], strict=True)
    ]
    pattern = re.escape(start) + "".join(f"(?>{step})" for step in steps[:-1]) + steps[-1]
    return re.compile(pattern, re.IGNORECASE)
