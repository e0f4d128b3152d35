"""Local times, and the hour that comes twice when daylight saving ends."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from monitor.formats.files.clock import in_utc
from monitor.formats.files.options import ReadOptions
from monitor.formats.files.table import ROW, Chunk, Table
from monitor.times import DAY, HOUR, iso

SERIES = ("unit", "tag")  # the columns within which times are expected to rise


def in_zone(chunks: Iterator[Chunk], table: Table, options: ReadOptions) -> Iterator[Chunk]:
    """The chunks, with local times turned to UTC."""
    waiting: list[pl.DataFrame] = []
    for frame, done in chunks:
        earliest, latest = in_utc(frame, options.timezone)
        if (earliest < 0).any():
            row = int(np.argmax(earliest < 0))
            raise table.error(
                frame[ROW][row],
                f"the clocks in {options.timezone} skipped {_local(frame['time'][row])}. Check "
                "--timezone; for a clock with no daylight saving, name a zone like Etc/GMT-1.",
            )
        waiting.append(frame.with_columns(earliest=earliest, latest=latest))
        if earliest[-1] == latest[-1]:  # otherwise the repeated hour goes on in the next chunk
            yield _settled(waiting, table, options), done
            waiting = []
    if waiting:
        yield _settled(waiting, table, options), 1.0


def _settled(frames: list[pl.DataFrame], table: Table, options: ReadOptions) -> pl.DataFrame:
    """Where the rows show the clock going back once, that settles which hour each is in."""
    frame = pl.concat(frames, how="vertical_relaxed")
    twice = pl.col("earliest") != pl.col("latest")
    if not frame.select(twice.any()).item():
        return frame.with_columns(time="earliest")
    night = [*(role for role in SERIES if role in frame.columns), twice, pl.col("time") // DAY]
    step = pl.col("time").diff().fill_null(1)
    back = (step < 0) | ((step == 0) & (pl.len() == 2))
    shown = (back.sum() == 1).over(night)
    unsettled = frame.filter(twice & ~shown)
    if unsettled.height and not options.repeated_hour:
        raise table.error(
            unsettled[ROW][0],
            f"{_local(unsettled['time'][0])} is ambiguous: it came twice in {options.timezone}, "
            "when daylight saving ended. Say which is meant with --repeated-hour first or second.",
        )
    gone_back = (back.cum_sum() > 0).over(night)
    second = pl.when(shown).then(gone_back).otherwise(options.repeated_hour == "second")
    return frame.with_columns(time=pl.when(second).then("latest").otherwise("earliest"))


def refuse_unzoned_repeat(chunks: Iterator[Chunk], table: Table) -> Iterator[Chunk]:
    """Stop at an hour that comes twice on such a night: those times cannot be UTC."""
    moment = pl.col("time").cast(pl.Datetime("us"))
    likely = (
        pl.col("local")
        & (moment.dt.weekday() == 7)
        & (moment.dt.hour() < 4)
        & moment.dt.month().is_in([3, 4, 10, 11])
    )
    for frame, done in chunks:
        night = frame.filter(likely)
        if night.height:
            series = [role for role in (*SERIES, "batch") if role in frame.columns]
            hours = night.group_by(*series, hour=pl.col("time") // HOUR).agg(
                pl.col(ROW).max(), doubled=pl.col("time").n_unique() * 2 == pl.len()
            )
            doubled = hours.filter("doubled")
            if doubled["hour"].n_unique() == 1 and doubled.height < hours.height:
                raise table.error(
                    doubled.sort(ROW)[ROW][0],
                    f"the hour from {_local(doubled['hour'][0] * HOUR)} comes twice, as when "
                    "daylight saving ends. Name the zone, as in --timezone Europe/Berlin.",
                )
        yield frame, done


def _local(time: int) -> str:
    return iso(time).replace("T", " ").removesuffix("Z")
