"""What each column of a table is for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from monitor.errors import InputError
from monitor.formats.files.clock import SERIAL_DAYS, counts_from_an_epoch, is_date, is_time_of_day
from monitor.formats.files.numbers import read_number
from monitor.formats.files.options import ReadOptions
from monitor.formats.files.table import Table
from monitor.formats.names import Spellings, bare, fold, listed
from monitor.formats.words import is_good

# As `bare` spells them, the likeliest first.
USUAL_NAMES = {
    role: tuple(names.split())
    for role, names in {
        "time": "time timestamp datetime dateandtime timestring ts date timeutc timestamputc "
        "utctime utc localtime sourcetimestamp eventtime sampletime timestampms timems epoch "
        "unixtime tstamp zeit zeitstempel datum",
        "elapsed": "clocktime elapsed elapsedtime batchtime batchage relativetime timemin times "
        "timesec timeh timehr minutes seconds hours",
        "counter": "index idx row rowid rownumber sample sampleno samplenumber sampleid "
        "sampleindex unnamed0 indexlevel0",
        "unit": "unit unitid unitname asset assetid equipment equipmentid",
        "batch": "batch batchid batchno batchnr batchnum batchnumber batchname lot lotid lotno "
        "lotnumber",
        "phase": "phase phasename phaseid phaseno phasenumber batchphase stage step stepname",
        "end": "end batchend",
        "label": "label faultlabel faultnumber",
        "tag": "tag tagname varname variable variablename tagid tagpath pointname point signal "
        "address nodeid itemid item sensor parameter attribute metric field name id",
        "value": "value varvalue val reading tagvalue wert",
        "quality": "quality validity status statuscode qualitycode opcquality valid good isgood q",
    }.items()
}
MEASURE = re.compile(
    r"[\[(].*[\])]|-|%.*|°.*|deg ?[cf]|[km]?pa[ga]?|m?bar[ga]?|psi[ga]?|rpm|pp[mb]|[km]wh?|hz"
    r"|k?g|mm|m3|ma|min|sec|[a-zµ³²0-9]{1,5}/(?:h|hr|s|min|d|l|m3|m³|kg)",
    re.IGNORECASE,
)
_NONE = "none"  # as in --time-column none


@dataclass
class Roles:
    """Columns, by their place in the table."""

    time: tuple[int, ...] = ()  # one column, or a date and a time of day
    elapsed: int | None = None  # time since some start: no clock, but it shows the rows' order
    named: dict[str, int] = field(default_factory=dict)  # unit, batch, phase, tag, value...
    tags: list[int] = field(default_factory=list)  # of a wide table
    qualities: dict[int, int] = field(default_factory=dict)  # of a wide table, by tag
    notes: list[str] = field(default_factory=list)

    @property
    def is_long(self) -> bool:
        return "value" in self.named


def find_roles(table: Table, options: ReadOptions, tags: tuple[str, ...], batch: bool) -> Roles:
    """`tags` are known to be tags, whatever their names suggest."""
    columns = _Columns(table, tags)
    roles = Roles()
    if tag_and_value := _long(columns, options):
        roles.named |= tag_and_value
    roles.time = _clock(columns, options)
    if roles.is_long and not roles.time:
        raise InputError(f"{table.path}: a long table needs times. Name them with --time-column.")

    def assign(role: str, given: str | None = None) -> None:
        may_be_tag = roles.is_long and role in ("batch", "phase")
        place = columns.take(role, given, optional=may_be_tag)
        if place is not None:
            roles.named[role] = place

    assign("unit", options.unit_column)
    assign("batch", options.batch_column)
    assign("label", options.label_column)
    if batch or "batch" in roles.named or options.phase_column:
        assign("phase", options.phase_column)
        assign("end")
    if roles.is_long:
        assign("quality", options.quality_column)
    _reconsider(table, roles, options)
    if not roles.is_long:
        _sort_the_rest(columns, roles)
    return roles


class _Columns:
    """The columns that have no role yet."""

    def __init__(self, table: Table, tags: tuple[str, ...]) -> None:
        self.table = table
        self.free = {place: bare(name) for place, name in enumerate(table.names)}
        wanted = set(map(fold, tags))
        self.tags = {place for place, name in enumerate(table.names) if fold(name) in wanted}

    def called(self, role: str) -> list[int]:
        usual = USUAL_NAMES[role]
        found = [place for place, name in self.free.items() if name in usual]
        return sorted(
            set(found) - self.tags, key=lambda place: (usual.index(self.free[place]), place)
        )

    def take(self, role: str, given: str | None, optional: bool = False) -> int | None:
        table = self.table
        if given is None:
            place = next(iter(self.called(role)), None)
        else:
            place = Spellings(table.names).find(given)
            if place is None and not optional and given != _NONE:
                raise InputError(
                    f"{table.path}: no column {given!r} for --{role}-column. "
                    f"It has {listed(table.names, 20)}."
                )
        if place is None:
            return None
        twins = [each for each in self.free if table.names[each] == table.names[place]]
        if any(table.sample(twin) != table.sample(place) for twin in twins):
            raise InputError(
                f"{table.path}: {len(twins)} different columns are called "
                f"{table.names[place]!r}. Keep one, or rename the others."
            )
        for twin in twins:
            del self.free[twin]
        return place


def _most(cells: list[str], test: Callable[[str], object]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells[:9]) > len(cells[:9])


def _is_text(cell: str) -> bool:
    return read_number(cell, "point") is None


def _long(columns: _Columns, options: ReadOptions) -> dict[str, int]:
    """The tag and value columns, if the table has one reading a row."""
    if not (options.tag_column or options.value_column):
        names = columns.called("tag")
        if not names or not columns.called("value"):
            return {}
        if columns.free[names[0]][:3] != "tag" and not _most(
            columns.table.sample(names[0]), _is_text
        ):
            return {}
    tag = columns.take("tag", options.tag_column)
    value = columns.take("value", options.value_column)
    if tag is not None and value is not None:
        return {"tag": tag, "value": value}
    if _NONE in (options.tag_column, options.value_column):
        return {}
    raise InputError(f"{columns.table.path}: give both --tag-column and --value-column.")


def _clock(columns: _Columns, options: ReadOptions) -> tuple[int, ...]:
    table = columns.table
    if options.time_column == _NONE:
        return ()
    named = columns.called("time")
    # A batch id may well look like a date.
    ids = {*columns.called("unit"), *columns.called("batch"), *columns.tags}
    ids |= {
        n for n, name in enumerate(table.names) if fold(name) == fold(options.batch_column or "?")
    }
    others = [place for place in columns.free if place not in named and place not in ids]
    dates = [place for place in named + others if _most(table.sample(place), is_date)]
    hours = [place for place in named + others if _most(table.sample(place), is_time_of_day)]
    if not options.time_column:
        _refuse_a_clock_for_each_tag(table, sorted(dates))
    place: int | None
    if options.time_column:
        place = columns.take("time", options.time_column)
        if place in hours and dates:
            place, hours = dates[0], [place]
    else:
        # Under a time's name, text that cannot be read is an error to report, not a column to skip.
        clocks = (each for each in named if each not in hours and _is_clock(table, each, options))
        place = next(iter([each for each in dates if each in named] or dates), None)
        place = next(clocks, None) if place is None else place
        if place is not None and table.names[place]:
            columns.take("time", table.names[place])
    if place is None:
        return ()
    columns.free.pop(place, None)
    whole_days = not any(re.search(r"[1-9]\d?:|:\d?[1-9]", cell) for cell in table.sample(place))
    if hours and hours[0] != place and whole_days:
        columns.free.pop(hours[0], None)
        return place, hours[0]
    return (place,)


def _refuse_a_clock_for_each_tag(table: Table, dates: list[int]) -> None:
    """Some historians put pairs of time and value side by side. A row of those is no sample."""
    alternate = all(later - earlier in (2, 3) for earlier, later in pairwise(dates))
    differ = any(table.sample(place) != table.sample(dates[0]) for place in dates)
    if alternate and differ and 3 * len(dates) >= len(table.names):
        raise InputError(
            f"{table.path}: each tag seems to have a time column of its own. Export one time for "
            "each row, or a long table of tag, time and value; or choose with --time-column."
        )


def _is_clock(table: Table, place: int, options: ReadOptions) -> bool:
    cells = table.sample(place)
    if options.time_format or _most(cells, counts_from_an_epoch):
        return True
    if _most(cells, _is_text):
        return not _most(cells, re.compile(r"\d+:\d\d").match)  # such as 100:30, elapsed
    numbers = [read_number(cell, "point") or 0 for cell in cells]
    in_range = bool(numbers) and SERIAL_DAYS[0] < min(numbers) <= max(numbers) < SERIAL_DAYS[1]
    name = fold(table.names[place])
    has_measure = name.endswith((")", "]"))
    return in_range and not has_measure and ("date" in name or any(n % 1 for n in numbers))


def _reconsider(table: Table, roles: Roles, options: ReadOptions) -> None:
    """Take back roles that a column's cells belie."""
    named = roles.named
    guessed_unit = "unit" in named and roles.is_long and not options.unit_column
    if guessed_unit and any(map(MEASURE.fullmatch, table.sample(named["unit"]))):
        roles.notes.append(f"{table.names[named.pop('unit')]} holds units of measure.")
    if "phase" in named and not options.phase_column:
        cells = table.sample(named["phase"])
        if len(cells) > 10 and 2 * len(set(cells)) > len(cells):
            roles.notes.append(f"{table.names[named.pop('phase')]} changes too often for a phase.")


def _sort_the_rest(columns: _Columns, roles: Roles) -> None:
    table = columns.table
    timing = columns.called("time") + columns.called("elapsed")
    counters = [place for place in columns.called("counter") if _is_counter(table.sample(place))]
    unnamed = [place for place in columns.free if not table.names[place]]
    roles.elapsed = next(iter(timing), None)
    spare = {*timing, *counters, *unnamed}
    if shown := [table.names[p] or f"column {p + 1}" for p in sorted(spare) if table.sample(p)]:
        roles.notes.append(f"Neither the clock nor a tag: {listed(shown)}.")

    roles.tags = [place for place in columns.free if place not in spare]
    places = {fold(table.names[place]): place for place in roles.tags}
    for name, place in places.items():
        owner = re.fullmatch(r"(.+?)[ ._:/(]+(?:quality|status|validity|q)\)?", name)
        if owner and owner[1] in places and place not in columns.tags:
            cells = table.sample(place)
            if any(cell == "192" or is_good(cell) for cell in cells) and len(set(cells)) < 10:
                roles.qualities[places[owner[1]]] = place
    roles.tags = sorted(set(roles.tags) - set(roles.qualities.values()))


def _is_counter(cells: list[str]) -> bool:
    return all(re.fullmatch(r"\d+(\.0)?", cell) for cell in cells)
