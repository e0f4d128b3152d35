import numpy as np
import pytest

from monitor.demo import plant
from monitor.errors import InputError
from monitor.formats.files import long
from monitor.formats.recordings import ReadOptions, Recordings, load_history
from monitor.samples import Samples
from monitor.times import MINUTE
from tests.support.shapes import write_long
from tests.support.tables import cells, read, told


def table(*rows, header="tag,time,value") -> str:
    """Each row is (tag, minute, ...)."""
    lines = (f"{tag},2026-01-13 08:{m:02}:00,{','.join(map(str, rest))}" for tag, m, *rest in rows)
    return "\n".join([header, *lines])


@pytest.mark.parametrize("batch", [False, True])
def test_rows_in_any_order_give_the_wide_table(tmp_path, monkeypatch, batch):
    monkeypatch.setattr(long, "_SLICE", 100)
    units = [plant.continuous(40, seed=n, unit=f"u{n}") for n in (1, 2)]
    wide = plant.batches(2) if batch else Samples.join(units)
    kpis = () if batch else (plant.KPI,)
    path = write_long(wide, tmp_path / "long.csv")
    history, _ = load_history([path], ReadOptions(), kpis=kpis, batch=batch)
    got = history.samples.select(wide.tags)
    assert (history.period, set(history.samples.tags)) == (plant.PERIOD, set(wide.tags))
    assert (got.units, got.batches, got.phases) == (wide.units, wide.batches, wide.phases)
    np.testing.assert_array_equal(got.times, wide.times)
    np.testing.assert_array_equal(got.values, wide.values)


def test_tags_at_other_rates_are_put_on_the_models_period(saved):
    rows = [("fast", m, m) for m in range(7)] + [("set", 0, 5), ("set", 5, 6), ("lab", 3, 9)]
    recordings = Recordings(
        [saved(table(*rows))],
        ReadOptions(),
        tags=("FAST", "set", "lab"),
        kpis=("lab",),
        period=3 * MINUTE,
    )
    assert cells(Samples.join(list(recordings))) == [[0, 5, None], [3, 5, 9], [6, 6, None]]


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("Quality", "Good", "Bad"),
        ("Quality", "Good (Local Override)", "Uncertain"),
        ("Quality", 192, 0),
        ("Quality", 1, 0),
        ("Validity", 1, 2),
        ("Status", 0, 1),
        ("StatusCode", "0x00000000", "0x80310000"),
        ("q", "true", "false"),
    ],
)
def test_readings_of_bad_quality_are_missing_and_counted(saved, column, good, bad):
    rows = ("a", 0, 1, good), ("a", 1, 0, bad), ("a", 2, 3, good)
    path = saved(table(*rows, header=f"tag,time,value,{column}"))
    history, sections = load_history([path], ReadOptions())
    assert cells(history.samples) == [[1], [None], [3]]
    assert "a 1 bad quality (1)" in told(sections)


def test_quality_codes_that_could_mean_either_are_asked_about(saved):
    path = saved(
        table(("a", 0, 1, 0), ("a", 1, 2, 1), ("a", 2, 3, 0), header="tag,time,value,quality")
    )
    with pytest.raises(InputError, match="--good-quality"):
        read(path)
    assert cells(read(path, good_quality=("0",))) == [[1], [None], [3]]


def test_a_unit_column_of_measures_does_not_split_the_tags(saved):
    rows = [(tag, m, m, measure) for m in (0, 1) for tag, measure in (("a", "°C"), ("b", "bar"))]
    samples = read(saved(table(*rows, header="tag,time,value,unit")))
    assert (samples.units, cells(samples)) == (["plant"] * 2, [[0, 0], [1, 1]])


def test_addresses_name_the_unit(saved):
    rows = [(f"site.u{unit}.FIC1.PV", m, unit) for unit in (1, 2) for m in (0, 1)]
    samples = read(saved(table(*rows)), addresses=("site.{unit}.{tag}",))
    assert (samples.tags, samples.units) == (("FIC1.PV",), ["u1", "u1", "u2", "u2"])


def test_one_file_for_each_tag(saved):
    paths = [saved(table((tag, 0, n), (tag, 1, n)), f"{tag}.csv") for n, tag in enumerate("ab")]
    assert cells(read(*paths, unit_name="u")) == [[0, 1], [0, 1]]
    with pytest.raises(InputError, match="--unit-name"):
        read(*paths)


def test_batches_in_a_column_may_overlap_in_time(saved):
    rows = [("a", m, m + batch, batch) for m in (0, 1) for batch in (10, 20)]
    samples = read(saved(table(*rows, header="tag,time,value,batch")), batch=True)
    assert (samples.batches, cells(samples)) == (["10", "10", "20", "20"], [[10], [11], [20], [21]])


def test_with_no_batch_column_or_tag_the_file_is_the_batch(saved):
    assert read(saved(table(("a", 0, 1), ("a", 1, 2)), "B7.csv"), batch=True).batches == ["B7"] * 2


def test_values_that_grew_too_old_and_repeats_are_reported(saved):
    path = saved(table(("b", 0, 7), ("a", 0, 0), *(("a", m, m) for m in range(4))))
    history, sections = load_history([path], ReadOptions(max_age=MINUTE))
    assert [row[1] for row in cells(history.samples)] == [7, 7, None, None]
    assert "--max-age" in told(sections)
    assert "repeat a reading 1" in told(sections)
