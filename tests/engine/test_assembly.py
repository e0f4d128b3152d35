import math

import numpy as np
import orjson
from hypothesis import given
from hypothesis import strategies as st

from monitor.engine import assembly_state
from monitor.engine.assembly import BATCH, Assembler, Grid
from monitor.times import DAY, MINUTE, SECOND

START = 20_000 * DAY
A, B, KPI = range(3)


def assembler(**rules) -> Assembler:
    return Assembler(Grid(("a", "b", "kpi"), frozenset({KPI}), MINUTE, **rules))


def feed(unit: Assembler, *readings) -> list[bool]:
    """Each reading is (seconds from the start, column, value)."""
    return [unit.add(START + round(s * SECOND), {column: value}) for s, column, value in readings]


def seen(unit: Assembler) -> list[tuple]:
    return [
        ((row.time - START) / SECOND, *(None if math.isnan(v) else v for v in row.values))
        for row in unit.ready
    ]


def assembled(*readings, **rules) -> list[tuple]:
    unit = assembler(**rules)
    feed(unit, *readings)
    unit.finish()
    return seen(unit)


def scans(minutes) -> list[tuple]:
    return [(60 * minute, column, minute) for minute in minutes for column in (A, B)]


def test_a_last_value_is_held_but_never_a_kpi():
    rows = assembled((0, A, 1), (0, B, 2), (0, KPI, 3), (60, A, 4))
    assert rows == [(0, 1, 2, 3), (60, 4, 2, None)]


def test_a_fast_tag_gives_its_last_reading_up_to_the_sample():
    rows = assembled(*((second, A, second) for second in range(0, 121, 5)))
    assert [row[:2] for row in rows] == [(0, 0), (60, 60), (120, 120)]


def test_jitter_neither_doubles_nor_skips_a_sample():
    jitter = np.random.default_rng(0).uniform(-2, 2, 50)
    rows = assembled(*((60 * n + jitter[n], A, n) for n in range(50)))
    assert [row[:2] for row in rows] == [(60 * n, n) for n in range(50)]


def test_the_grid_keeps_the_offset_of_the_readings():
    assert [row[0] for row in assembled((27, A, 1), (87, A, 2))] == [27, 87]


def test_a_value_is_held_no_longer_than_the_maximum_age():
    rows = assembled((0, B, 7), *((60 * n, A, n) for n in range(4)), max_age=2 * MINUTE)
    assert [row[2] for row in rows] == [7, 7, 7, None]


def test_by_default_a_steady_tag_is_soon_lost_and_one_logged_on_change_is_not():
    steady = assembled(*scans(range(30)), *((60 * n, A, n) for n in range(30, 40)))
    assert [row[2] for row in steady[29:]] == [29] * 4 + [None] * 7
    on_change = assembled((0, B, 7), *((60 * n, A, n) for n in range(600)))
    assert {row[2] for row in on_change} == {7}


def test_a_bad_reading_ends_the_hold():
    rows = assembled((0, B, 7), (60, B, math.nan), (120, A, 1))
    assert [row[2] for row in rows] == [7, None, None]


def test_a_short_silence_is_filled_and_an_outage_is_a_gap():
    assert [row[0] for row in assembled(*scans([0, 3, 60]))] == [0, 60, 120, 180, 3600]


def test_a_finished_batch_is_not_filled_up_to_the_next():
    unit = assembler(marked=True)
    feed(unit, (0, BATCH, "x"), (0, A, 1), (60, A, 2), (300, BATCH, "y"), (300, A, 3))
    unit.finish()
    assert [row.batch for row in unit.ready] == ["x", "x", "y"]


def test_readings_may_be_out_of_order_within_the_allowance():
    rows = assembled((0, A, 1), (60, A, 2), (0, B, 3), (60, B, 4), lateness=90 * SECOND)
    assert rows == [(0, 1, 3, None), (60, 2, 4, None)]


def test_a_late_reading_is_reported_and_counts_from_the_next_sample():
    unit = assembler()
    assert feed(unit, (0, A, 1), (60, A, 2), (0, B, 3), (0, B, 3)) == [True, True, False, True]
    unit.finish()
    assert seen(unit) == [(0, 1, None, None), (60, 2, 3, None)]


def test_a_sample_that_lacks_nothing_closes_at_once():
    unit = assembler()
    feed(unit, (0, A, 1), (60, A, 2), (60, B, 3))
    assert len(unit.ready) == 1
    feed(unit, (60, KPI, 4))
    assert seen(unit)[1] == (60, 2, 3, 4)


def test_a_quiet_unit_closes_its_last_sample_after_the_allowance():
    unit = assembler(lateness=20 * SECOND)
    feed(unit, (0, A, 1))
    unit.elapse(19 * SECOND)
    assert not unit.ready
    unit.elapse(21 * SECOND)
    assert seen(unit) == [(0, 1, None, None)]


def test_one_reading_dated_years_ahead_costs_no_sample():
    rows = assembled(*scans(range(5)), (1e8, A, 999), *scans(range(5, 10)))
    assert rows[:10] == [(60 * n, n, n, None) for n in range(10)]


def test_a_first_reading_dated_years_ahead_does_not_block_the_unit():
    rows = assembled((1e8, A, 999), *scans(range(5)))
    assert rows[:4] == [(60 * n, n, n, None) for n in range(1, 5)]


def test_a_clock_that_was_wrong_for_long_is_followed_back():
    rows = assembled(*scans(range(10**6, 10**6 + 9)), *scans(range(5)))
    assert (240, 4, 4, None) in rows


def test_old_lab_results_and_old_set_points_do_not_turn_the_clock_back():
    old = [(-3e5, KPI, 1), (-3e5 + 60, KPI, 2), (-2e5, A, 3), (-2e5 + 60, B, 4)]
    rows = assembled(*scans(range(5)), *old, *scans(range(5, 8)))
    assert rows == [(60 * n, n, n, None) for n in range(8)]


def test_what_waits_is_bounded_however_long_the_allowance():
    unit = assembler(lateness=1000 * DAY)
    feed(unit, *((60 * n, A, n) for n in range(3000)))
    assert len(unit.open) == unit.grid.most_open < 3000


READINGS = st.lists(
    st.tuples(
        st.one_of(st.integers(0, 900), st.sampled_from([-(10**6), 5000, 5060, 10**8])),
        st.integers(0, 2),
        st.one_of(st.floats(-9, 9), st.just(math.nan)),
    ),
    max_size=40,
)


@given(READINGS)
def test_saving_and_loading_after_every_reading_changes_nothing(readings):
    saved, rows = assembler(), []
    for reading in readings:
        feed(saved, reading)
        rows += seen(saved)
        saved = assembly_state.load(
            orjson.loads(orjson.dumps(assembly_state.dump(saved))), saved.grid
        )
    saved.finish()
    assert rows + seen(saved) == assembled(*readings)


@given(
    st.dictionaries(st.tuples(st.integers(1, 10), st.integers(0, 2)), st.floats(-9, 9)),
    st.randoms(),
)
def test_any_order_within_the_allowance_gives_the_last_value_at_each_time(cells, random):
    cells = {(0, A): 0.0} | cells
    first, *rest = [(60 * minute, column, value) for (minute, column), value in cells.items()]
    random.shuffle(rest)

    def last(column, minute):
        earlier = [m for m, c in cells if c == column and m <= minute]
        return cells[max(earlier), column] if earlier else None

    expected = [
        (60 * minute, last(A, minute), last(B, minute), cells.get((minute, KPI)))
        for minute in range(max(cells)[0] + 1)
    ]
    assert assembled(first, *rest, lateness=20 * MINUTE) == expected


def test_state_saved_under_another_model_follows_the_tags_by_name():
    old = assembler()
    feed(old, (0, A, 1), (0, B, 2), (60, B, 3))
    new = assembly_state.load(
        assembly_state.dump(old), Grid(("b", "c", "a"), frozenset(), 30 * SECOND)
    )
    new.finish()
    assert seen(new)[-1] == (60, 3, None, 1)
