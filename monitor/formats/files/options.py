"""What a user can say about recordings, where the files alone leave doubt."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ReadOptions:
    time_column: str | None = None
    unit_column: str | None = None
    batch_column: str | None = None  # in a long table, this and the phase may name tags
    phase_column: str | None = None
    label_column: str | None = None
    unit_name: str | None = None  # one unit for every row of every file

    timezone: str | None = None  # of times that state none; UTC by default
    day_first: bool | None = None
    time_format: str | None = None
    repeated_hour: Literal["first", "second"] | None = None
    period: int | None = None

    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None

    # Long tables.
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    good_quality: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    max_age: int | None = None
