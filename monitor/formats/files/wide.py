"""Wide tables: a row is a sample, and a column is a tag."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from monitor.errors import InputError
from monitor.formats.files.numbers import Numbers, words
from monitor.formats.files.quality import Qualities
from monitor.formats.files.source import Source
from monitor.formats.files.tally import Tally
from monitor.formats.names import Spellings, listed
from monitor.samples import Samples


def tag_names(source: Source) -> list[str]:
    return [source.table.names[place] for place in source.roles.tags]


def read_wide(
    source: Source, tags: tuple[str, ...], kpis: tuple[str, ...], tally: Tally
) -> Iterator[tuple[Samples, float]]:
    """Blocks, and the share of the file read. In a table with no clock, every time is 0."""
    table, roles, options = source.table, source.roles, source.options
    found = _columns(source, tags)
    if not found:
        raise InputError(
            f"{table.path}: has none of the tags {listed(tags)}. Its columns are "
            f"{listed(table.names)}. Is it the right file?"
        )
    absent = [tag for place, tag in enumerate(tags) if place not in found and tag not in kpis]
    if absent:
        tally.note(table.path, f"No column for {listed(absent)}.", warn=True)
    columns = sorted({column for twins in found.values() for column in twins})
    where = {column: place for place, column in enumerate(columns)}
    numbers = Numbers(table, options.decimal)
    qualities = {
        column: Qualities(table, roles.qualities[column], options.good_quality)
        for column in columns
        if column in roles.qualities
    }

    # Among decimal commas, 1.234 cannot be taken at its face.
    commas = options.decimal == "comma" or any("," in "".join(row) for row in table.head)
    for frame, done in source.chunks(tally, () if commas or table.semicolons else set(columns)):
        read = numbers.read(frame, [str(column) for column in columns])
        gaps = np.isnan(read).sum(axis=0)
        for place, (column, *twins) in found.items():
            readings = read[:, where[column]]
            if any(not np.array_equal(readings, read[:, where[t]], equal_nan=True) for t in twins):
                raise InputError(
                    f"{table.path}: columns {column + 1} and {twins[0] + 1} are both called "
                    f"{tags[place]!r}, and they differ. Rename or remove one."
                )
            if gaps[where[column]]:
                tally.miss(tags[place], words(frame[str(column)], readings))
            if column in qualities:
                bad = ~qualities[column].good(frame[str(roles.qualities[column])])
                count = int(np.sum(bad & ~np.isnan(readings)))
                tally.miss(tags[place], Counter({"bad quality": count}))
                readings[bad] = np.nan
        values = np.full((frame.height, len(tags)), np.nan)
        values[:, list(found)] = read[:, [where[twins[0]] for twins in found.values()]]
        ends = None
        if "end" in roles.named:
            ends = numbers.read(frame, [str(roles.named["end"])])[:, 0] == 1
        times = frame["time"] if roles.time else pl.zeros(frame.height, pl.Int64, eager=True)
        texts = {role: frame[role].to_list() for role in roles.named if role in frame.columns}
        units = texts.get("unit") if not options.unit_name else None
        samples = Samples(
            tags,
            units or [source.unit] * frame.height,
            times.to_numpy(writable=True),
            values,
            texts.get("batch"),
            texts.get("phase"),
            ends,
            texts.get("label"),
        )
        yield samples, done


def _columns(source: Source, tags: tuple[str, ...]) -> dict[int, list[int]]:
    """For the place of each tag that is found, the columns that bear its name."""
    wanted = Spellings(tags)
    found: dict[int, list[int]] = {}
    for column, name in zip(source.roles.tags, tag_names(source), strict=True):
        if (place := wanted.find(name)) is not None:
            found.setdefault(place, []).append(column)
    names = source.table.names
    for place, columns in found.items():
        # `T` and `t` may well be two tags.
        found[place] = [column for column in columns if names[column] == tags[place]] or columns
    return found
