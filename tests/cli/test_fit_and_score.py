import csv
import json
import subprocess
import sys

import pytest

from monitor.cli.main import main
from monitor.demo import plant
from monitor.formats.model_file import load_model
from monitor.times import iso
from tests.support.engine import edited
from tests.support.plant import write_csv

FEED = "FI101_FEED_m3h"


def monitor(*words):
    return main([str(word) for word in words])


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_from_history_to_alarms(tmp_path, capsys):
    model, scores, events = (tmp_path / name for name in ("cstr.model", "s.csv", "a.jsonl"))
    normal = write_csv(plant.continuous(800), tmp_path / "normal.csv")
    faulty = plant.continuous(100, seed=1, fault="rich_feed", onset=50)
    assert monitor("fit", "continuous", normal, "--kpi", plant.KPI, "-o", model) == 0
    fitted = capsys.readouterr().out
    assert monitor("inspect", model) == 0
    inspected = capsys.readouterr().out
    assert "normal.csv" in inspected
    assert fitted.endswith(inspected)

    data = write_csv(faulty, tmp_path / "faulty.csv")
    assert monitor("score", model, data, "-o", scores, "--alarms", events) == 0
    table = read(scores)
    assert [row["time"] for row in table] == [iso(time) for time in faulty.times]
    assert (table[40]["verdict"], table[-1]["verdict"]) == ("normal", "kpi_related")
    first = json.loads(events.read_text().splitlines()[0])
    assert first["time"] == next(row["time"] for row in table if row["alarm"] == "1")
    assert (first["unit"], first["model"], first["state"]) == ("cstr-1", "cstr", "raised")


def test_summaries_are_written_apart_from_alarms(batch_model_file, tmp_path, capsys):
    data = write_csv(plant.batches(3, seed=5, fault="cooling_loss"), tmp_path / "b.csv")
    events, ended = tmp_path / "a.jsonl", tmp_path / "e.jsonl"
    outputs = ["-o", tmp_path / "s.csv", "--alarms", events, "--summaries", ended]
    assert monitor("score", batch_model_file, data, *outputs) == 0
    assert {json.loads(line)["kind"] for line in events.read_text().splitlines()} == {"batch"}
    assert [json.loads(line)["batch"] for line in ended.read_text().splitlines()] == [
        "B0001",
        "B0002",
    ]
    assert "have no summary: 1." in capsys.readouterr().err


def test_the_window_and_the_running_condition_choose_the_rows(tmp_path):
    samples = edited(plant.continuous(900), slice(300, 400), None, 0.0)
    data, model = write_csv(samples, tmp_path / "h.csv"), tmp_path / "m"
    window = ["--from", iso(samples.times[50]), "--to", iso(samples.times[850])]
    options = ["--running", f"{FEED.lower()} > 5", "--ignore", FEED]
    assert monitor("fit", "continuous", data, "-o", model, *window, *options) == 0
    fitted = load_model(model)
    assert (fitted.origin.rows, fitted.origin.end) == (700, samples.times[849])
    assert FEED not in fitted.model.tags

    assert monitor("score", model, data, "-o", tmp_path / "s.csv") == 0
    assert {row["reason"] for row in read(tmp_path / "s.csv")[300:400]} == {"not_running"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("score absent.model h.csv -o s.csv", "absent.model: No such file"),
        ("score h.csv h.csv -o s.csv", "h.csv: not a model file"),
        ("score {model} absent.csv -o s.csv", "absent.csv"),
        ("score {model} h.csv -o h.csv", "would be overwritten"),
        ("score {model} h.csv -o nowhere/s.csv", "does not exist"),
        ("fit continuous h.csv -o m --kpi PURITY", "PURITY"),
        ("fit continuous h.csv -o m --from 2031-01-01", "the data run from 2026-01-05"),
        (f"fit continuous h.csv -o m --running {FEED}<0", "holds in no row"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(
    words, said, continuous_model_file, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    data = write_csv(plant.continuous(50), tmp_path / "h.csv")
    before = data.read_bytes()
    assert monitor(*words.format(model=continuous_model_file).split()) == 2
    assert said in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [data]
    assert data.read_bytes() == before


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "replay" in done.stdout
    assert "argparse" in done.stderr
    assert not any(name in done.stderr for name in ("numpy", "pydantic", "rich"))
