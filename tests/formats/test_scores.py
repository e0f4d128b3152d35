import csv
from dataclasses import replace

import numpy as np
import orjson
import pytest

from monitor.demo import plant
from monitor.formats.scores import ScoresWriter, score_messages
from monitor.times import iso
from tests.support.engine import run


def written(path, *results) -> list[dict]:
    with ScoresWriter(path) as writer:
        for result in results:
            writer.write(result)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scored(fitted, samples):
    return run(fitted, samples.select((*fitted.model.tags, *fitted.model.constants)))


def test_rows_and_messages_hold_the_same_at_full_precision(batch_fitted, tmp_path):
    samples = plant.batches(1)
    result = scored(batch_fitted, replace(samples, times=samples.times + np.arange(len(samples))))
    rows = written(tmp_path / "scores.csv", result, result)
    assert len(rows) == 2 * len(samples)
    assert [row["time"] for row in rows[:2]] == [iso(time) for time in result.samples.times[:2]]
    assert [float(row["t2"]) for row in rows[5:9]] == result.columns()["t2"][5:9].tolist()
    for row, message in zip(rows, map(orjson.loads, score_messages(result)), strict=False):
        assert list(row) == list(message)
        for name, value in message.items():
            assert row[name] == "" if value is None else type(value)(row[name]) == value


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("a;=1", "a;'=1"),
        ("-5", "-5"),
        ('te-1, "north"', 'te-1, "north"'),
    ],
)
def test_names_are_inert_in_a_spreadsheet_and_numbers_stay_numbers(
    batch_fitted, tmp_path, name, cell
):
    result = scored(batch_fitted, plant.batches(3, unit=name))
    rows = written(tmp_path / "scores.csv", result)
    assert {row["unit"] for row in rows} == {cell}
    scores = [float(row[key] or 0) for row in rows for key in row if key.startswith("score_mean")]
    assert min(scores) < 0
    assert orjson.loads(score_messages(result)[0])["unit"] == name


def test_a_failure_leaves_the_old_file_alone(continuous_fitted, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), ScoresWriter(path) as writer:
        writer.write(scored(continuous_fitted, plant.continuous(10)))
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
