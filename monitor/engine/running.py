"""The condition on a tag under which a unit counts as running."""

import operator
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.arrays import Floats
from monitor.errors import InputError

_TESTS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
_FORM = re.compile(r"(.*?\S)\s*([<>=!]=|[<>=])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


@dataclass(frozen=True)
class Running:
    tag: str
    test: str
    level: float

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _FORM.fullmatch(text.strip())
        if not match:
            raise InputError(f'{text!r} is not a running condition: write it like "FEED > 10.5"')
        return cls(match[1], match[2], float(match[3]))

    def __str__(self) -> str:
        return f"{self.tag} {self.test} {self.level:.15g}"

    def stopped(self, readings: Floats) -> Floats:
        """1 where the unit is stopped, 0 where it runs, NaN where the tag is missing."""
        return np.where(np.isnan(readings), np.nan, ~_TESTS[self.test](readings, self.level))
