import tracemalloc

import numpy as np
import pytest

from monitor.errors import InputError
from monitor.formats.files import text
from monitor.formats.recordings import ReadOptions, Recordings, load_history, read_keyed
from monitor.times import MINUTE, ORIGIN, SECOND
from tests.support.tables import cells, read, told


def timed(*minutes, header="time,a", more="") -> str:
    return header + "".join(f"\n2026-01-13 08:{m:02}:00,{m}{more}" for m in minutes)


def history(*paths, options=None, **choices):
    return load_history(paths, options or ReadOptions(), **choices)[0]


def test_tags_match_whatever_their_case_and_absent_ones_are_missing(saved):
    recordings = Recordings([saved(" flow ,x\n1,2\n")], ReadOptions(), tags=("Level", "FLOW"))
    assert cells(next(iter(recordings))) == [[None, 1]]
    assert "No column for Level" in told(recordings.summary())


def test_tags_that_differ_only_in_case_stay_apart(saved):
    assert cells(read(saved("T,t\n1,2\n"), tags=("t", "T"))) == [[2, 1]]
    assert read(saved("T,t\n1,2\n")).tags == ("T", "t")


def test_a_file_with_none_of_the_tags_is_an_error(saved):
    with pytest.raises(InputError, match="none of the tags x"):
        read(saved("a,b\n1,2\n"), tags=("x",))


def test_choosing_and_ignoring_tags(saved):
    path = saved("a,b,c,note\n1,2,3,fine\n")
    assert history(path, tags=["B"], kpis=["A"]).samples.tags == ("B", "A")
    assert history(path, ignore=["B"], kpis=["C"]).samples.tags == ("a", "C")
    for choice in {"tags": ["z"]}, {"ignore": ["z"]}, {"kpis": ["z"]}:
        with pytest.raises(InputError, match="no tag is called z"):
            history(path, **choice)
    with pytest.raises(InputError, match=r"no number is given for note \(found: fine"):
        history(path, kpis=["note"])


def test_rows_with_no_time_count_on_for_each_unit_across_files(saved):
    paths = saved("unit,a\nx,1\ny,2\n", "1.csv"), saved("unit,a\nx,3\n", "2.csv")
    assert (read(*paths).times - ORIGIN).tolist() == [0, 0, SECOND]
    assert (read(*paths, period=MINUTE).times - ORIGIN).tolist() == [0, 0, MINUTE]
    assert (history(*paths).period, history(*paths).regular) == (None, True)


@pytest.mark.parametrize("name", ["Time (min)", "ClockTime", "time", "Sample"])
def test_relative_time_is_neither_a_clock_nor_a_tag(saved, name):
    path = saved(f"Batch Number,PHASE,{name},a\nB1,heat,0,5\nB1,hold,6,7\n")
    samples = read(path, batch=True)
    assert (samples.tags, samples.times[0], samples.phases) == (("a",), ORIGIN, ["heat", "hold"])
    assert cells(read(path, tags=(name,))) == [[0], [6]]


def test_batch_ids_stay_as_written(saved):
    path = saved("batch_id,a\n007,1\n7.0,2\n1.10,3\n1e3,4\n")
    assert read(path).batches == ["007", "7", "1.10", "1e3"]
    assert read(saved("lot,a\n2026-01-13,1\n")).batches == ["2026-01-13"]


def test_one_file_for_each_batch_in_a_folder(saved, tmp_path):
    for name in "b10", "b2":
        saved("a\n1\n2\n", f"{name}.csv")
    assert history(tmp_path, batch=True).samples.batches == ["b2", "b2", "b10", "b10"]
    twins = saved("a\n1\n", "x/run.csv"), saved("a\n2\n", "y/run.csv")
    assert history(*twins, batch=True).samples.batches == ["x/run", "y/run"]


def test_a_unit_spread_over_files_is_read_oldest_first(saved):
    late, early = (timed(*m, header="time,a,unit", more=",u") for m in ((2, 3), (0, 1)))
    assert cells(read(saved(late, "10.csv"), saved(early, "9.csv"))) == [[0], [1], [2], [3]]


def test_a_batch_cut_between_two_files_stays_whole(saved):
    first = saved("batch,a\n1,1\n2,2\n", "one.csv")
    second = saved("batch,a\n2,3\n3,4\n", "two.csv")
    assert history(first, second, batch=True).steps().tolist() == [np.inf, np.inf, 1, np.inf]


def test_files_may_have_other_columns_in_another_order(saved):
    samples = read(saved("a,b\n1,2\n", "1.csv"), saved("c,A\n3,4\n", "2.csv"))
    assert (samples.tags, cells(samples)) == (("a", "b", "c"), [[1, 2, None], [4, None, 3]])


def test_history_is_sorted_and_repeats_are_counted(saved):
    got, sections = load_history([saved(timed(0, 2, 1, 2, 3, 4))], ReadOptions())
    assert (cells(got.samples), got.period) == ([[0], [1], [2], [3], [4]], MINUTE)
    assert "repeat a time 1" in told(sections)


def test_interleaved_batches_are_pulled_apart(saved):
    path = saved("batch,a\n" + "".join(f"{n % 2},{n}\n" for n in range(6)))
    assert cells(history(path, batch=True).samples) == [[0], [2], [4], [1], [3], [5]]


def test_times_that_lost_their_seconds_do_not_lose_rows(saved):
    path = saved("time,a\n" + "".join(f"2026-01-13 08:0{n // 6},{n}\n" for n in range(18)))
    with pytest.raises(InputError, match="--time-column none"):
        history(path)
    assert len(history(path, options=ReadOptions(time_column="none")).samples) == 18


def test_the_period_allows_for_jitter_and_gaps_but_not_for_disorder(saved):
    seconds = np.delete(np.arange(200), [7, 50, 51]) * 60 + np.random.default_rng(0).normal(
        0, 1, 197
    )
    path = saved("time,a\n" + "".join(f"{1768334400 + second},1\n" for second in seconds))
    assert history(path).period == MINUTE
    irregular = history(saved(timed(0, 1, 5, 7, 15, 18, 30)))
    assert (irregular.period, irregular.regular) == (None, False)


@pytest.mark.parametrize("order", [1, -1])
def test_memory_does_not_grow_with_the_file(saved, monkeypatch, order):
    monkeypatch.setattr(text, "_CHUNK", 20_000)

    def peak(rows: int) -> int:
        lines = (f"{1768334400 + row},{row}\n" for row in range(rows)[::order])
        recordings = Recordings([saved("time,a\n" + "".join(lines))], ReadOptions())
        tracemalloc.start()
        assert sum(map(len, recordings)) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(5000) * 1.5 > peak(50_000)


def test_a_table_of_results_by_batch(saved):
    ids, names, values = read_keyed(saved("Purity;Lot;By\n0,5;007;x\nn/a;8;y\n"), ReadOptions())
    assert (ids, names) == (["007", "8"], ("Purity",))
    np.testing.assert_array_equal(values, [[0.5], [np.nan]])
