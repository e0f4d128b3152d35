"""From recordings, through `monitor replay` and `monitor run`, to alarms and metrics."""

import csv
import json
import time
from collections import Counter

import pytest

from monitor.cli.main import main
from monitor.demo import plant
from monitor.times import iso
from tests.support.plant import write_csv
from tests.support.traffic import assert_same, campaign, episodes, scored


def replay(site, *arguments) -> None:
    assert main(["replay", *map(str, arguments), "--config", str(site.config)]) == 0


def test_the_topic_has_the_alarms_of_monitor_score(site, te_dir, batch_model_file, tmp_path):
    te_model = tmp_path / "te.model"
    fit = ["fit", "continuous", te_dir / "d00.dat", "--kpi", "XMEAS_35", "-o", te_model]
    assert main([str(word) for word in fit]) == 0
    faults = [te_dir / f"d{fault:02}_te.dat" for fault in (1, 4, 6)]
    reactors = [write_csv(campaign(f"r-{n}", n, 4), tmp_path / f"r-{n}.csv") for n in (1, 2)]
    site.configure({"d*": te_model, "r-*": batch_model_file}, partitions=1)
    daemon = site.start().wait_ready()

    replay(site, *faults)
    replay(site, *reactors, "--speed", "20000")
    site.drain()

    keys = [record.key for record in site.broker.read(site.samples)]
    assert keys[3 * 960 :][:4] == [b"r-1", b"r-2", b"r-1", b"r-2"]
    continuous, _ = scored(te_model, faults, tmp_path)
    batch, summaries = scored(batch_model_file, reactors, tmp_path)
    alarms = continuous + batch
    assert {alarm["unit"] for alarm in alarms} == {"d01_te", "d04_te", "d06_te", "r-1", "r-2"}
    assert_same(site.broker.messages(site.alarms), alarms)
    assert_same(site.broker.messages(f"{site.alarms}.batches"), summaries)
    assert all(r.key.decode() == json.loads(r.value)["unit"] for r in site.broker.read(site.alarms))

    raised = Counter()
    for alarm in alarms:
        raised[alarm["unit"], alarm["kind"]] += 1 if alarm["state"] == "raised" else -1
    shown = [s.labels for s in daemon.series("monitor_alarm_active") if s.value]
    assert {(labels["unit"], labels["kind"]) for labels in shown} == set(+raised) != set()
    assert daemon.metric("monitor_samples_total") == len(keys)
    assert daemon.metric("monitor_lag_records") == 0
    assert daemon.stop() == 0
    assert all("message" in json.loads(line) for line in daemon.log.read_text().splitlines())


def test_a_second_replay_alarms_again_or_says_why_not(
    site, continuous_model_file, tmp_path, capsys
):
    recording = write_csv(episodes("cstr-1", 1, count=2), tmp_path / "cstr.csv")
    site.configure({"cstr-*": continuous_model_file})
    daemon = site.start()

    def raises_after(*options) -> int:
        before = len(site.broker.messages(site.alarms))
        capsys.readouterr()
        replay(site, recording, *options)
        site.drain()
        new = site.broker.messages(site.alarms)[before:]
        return sum(alarm["state"] == "raised" and alarm["kind"] != "data" for alarm in new)

    once = raises_after()
    assert once >= 2 and "Warning" not in capsys.readouterr().err
    assert raises_after() == 0
    assert "cstr-1 already has samples up to 2026-01-05T03:19:00Z" in capsys.readouterr().err
    assert "older than their unit's latest" in daemon.log.read_text()
    assert raises_after("--unit", "cstr-2") == once
    assert raises_after("--start", "now") >= 2
    assert raises_after("--start", "now") >= 2  # though the last one ran into the future
    assert raises_after("--unit", "boiler") == 0
    assert "boiler matches no model" in capsys.readouterr().err


def test_start_shifts_the_times_and_speed_paces_them(site, tmp_path):
    site.configure({})
    recording = write_csv(plant.continuous(3), tmp_path / "cstr.csv")
    began = time.time()
    replay(site, recording, "--start", "2030-01-01T00:00:00Z", "--speed", "120")
    records = site.broker.read(site.samples)
    times = [json.loads(record.value)["time"] for record in records]
    assert times == [f"2030-01-01T00:0{minute}:00Z" for minute in range(3)]
    assert records[2].timestamp / 1000 >= began + 0.99


def test_rows_with_no_time_are_spaced_by_the_models_period(site, continuous_model_file, tmp_path):
    site.configure({"cstr-*": continuous_model_file})
    samples = plant.continuous(3)
    with (recording := tmp_path / "cstr-9.csv").open("w", newline="") as file:
        csv.writer(file).writerows([samples.tags, *samples.values.tolist()])
    replay(site, recording)
    times = [message["time"] for message in site.broker.messages(site.samples)]
    assert times == [f"2000-01-01T00:0{minute}:00Z" for minute in range(3)]


def test_a_missing_file_stops_the_replay_before_anything_is_sent(site, tmp_path, capsys):
    site.configure({})
    good = write_csv(plant.continuous(3), tmp_path / "cstr.csv")
    assert (
        main(["replay", str(good), str(tmp_path / "gone.csv"), "--config", str(site.config)]) == 2
    )
    assert "gone.csv" in capsys.readouterr().err
    assert site.broker.read(site.samples) == []


def test_scores_are_published_on_request(site, continuous_model_file, tmp_path):
    samples = episodes("cstr-1", 1, count=1)
    recording = write_csv(samples, tmp_path / "cstr.csv")
    site.configure({"cstr-*": continuous_model_file}, scores_topic=f"{site.group}.scores")
    replay(site, recording)
    site.start()
    site.drain()

    scored(continuous_model_file, [recording], tmp_path)
    with (tmp_path / "scores.csv").open() as file:
        rows = list(csv.DictReader(file))
    published = site.broker.messages(f"{site.group}.scores")
    assert [score["time"] for score in published] == [iso(time) for time in samples.times]
    assert [score["verdict"] for score in published] == [row["verdict"] for row in rows]
    assert published[-1]["spe_unrelated"] == pytest.approx(
        float(rows[-1]["spe_unrelated"]), rel=1e-4
    )
