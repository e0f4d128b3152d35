"""`monitor evaluate`, checked against figures worked out from `monitor score`'s own files."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from monitor.cli.main import main
from monitor.demo import plant
from monitor.samples import Samples
from monitor.times import iso
from tests.support.plant import write_csv


@pytest.fixture
def evaluate(capsys):
    def run(*arguments):
        capsys.readouterr()
        assert main(["evaluate", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def rich(tmp_path):
    samples = plant.continuous(300, seed=5, fault="rich_feed", onset=100)
    return write_csv(samples, tmp_path / "rich.csv", label="state")


@pytest.fixture
def fouling(tmp_path):
    samples = plant.continuous(300, seed=6, fault="fouling", onset=100)
    return write_csv(samples, tmp_path / "fouling.csv", label="state")


def score(model, data):
    scores, alarms = data.with_name("scores.csv"), data.with_name("alarms.jsonl")
    assert main(["score", str(model), str(data), "-o", str(scores), "--alarms", str(alarms)]) == 0
    events = map(json.loads, alarms.read_text().splitlines())
    raised = [event for event in events if event["state"] == "raised" and event["kind"] != "data"]
    return list(csv.DictReader(scores.read_text().splitlines())), raised


def test_the_figures_follow_from_the_scores(evaluate, continuous_model_file, rich):
    (found,) = evaluate(continuous_model_file, rich, "--fault-start", 101)["recordings"]
    rows, raised = score(continuous_model_file, rich)
    before = [row["verdict"] for row in rows[:100] if row["verdict"] != "unscored"]
    flagged = [row["verdict"] for row in rows[100:] if row["verdict"] != "normal"]
    delay = [row["alarm"] for row in rows[100:]].index("1")

    assert found["detection_rate"] == len(flagged) / 200 > 0.9
    assert found["false_alarm_rate"] == pytest.approx(1 - before.count("normal") / len(before))
    assert found["kpi_related_share"] == flagged.count("kpi_related") / len(flagged) > 0.9
    assert (found["delay_samples"], found["delay_seconds"]) == (delay, 60 * delay)
    assert found["alarms_per_hour"] == pytest.approx(len(raised) / (len(before) + 200) * 60)
    assert found["top_tag"] == raised[0]["contributors"][0]["tag"]


def test_a_sample_a_time_and_a_label_mark_the_same_fault(evaluate, continuous_model_file, rich):
    by_sample, by_time, by_local_time, by_label = (
        evaluate(continuous_model_file, rich, *options)
        for options in (
            ["--fault-start", "101"],
            ["--fault-start", iso(plant.START + 100 * plant.PERIOD)],
            ["--fault-start", "2026-01-05 02:40", "--timezone", "Europe/Berlin"],
            ["--label-column", "state"],
        )
    )
    assert by_sample == by_time == by_local_time == by_label
    assert by_sample["recordings"][0]["faulty_samples"] == 200


def test_files_that_share_a_unit_and_its_times_are_judged_apart(
    evaluate, continuous_model_file, rich, fouling, tmp_path
):
    report = tmp_path / "report.html"
    both = evaluate(continuous_model_file, rich, fouling, "--fault-start=101", "--report", report)
    alone = evaluate(continuous_model_file, fouling, "--fault-start=101")
    assert both["recordings"][1] == alone["recordings"][0]
    assert alone["recordings"][0]["detection_rate"] > 0.9
    assert alone["recordings"][0]["kpi_related_share"] < 0.1
    assert f"cstr-1 in {fouling}" in report.read_text()


def test_a_normal_file_is_spared_the_fault(evaluate, continuous_model_file, rich, tmp_path):
    quiet = write_csv(plant.continuous(300, seed=7), tmp_path / "quiet.csv")
    found = evaluate(continuous_model_file, rich, quiet, "--fault-start=101", "--normal", quiet)
    faulty = {each["file"]: each["faulty_samples"] for each in found["recordings"]}
    assert (faulty, len(found["recordings"])) == ({str(rich): 200, str(quiet): 0}, 2)


def test_the_table_shows_names_as_text(continuous_model_file, tmp_path, capsys):
    samples = plant.continuous(50, seed=7, unit="[bold]<i>x")
    data, report = write_csv(samples, tmp_path / "odd.csv"), tmp_path / "report.html"
    assert main(["evaluate", str(continuous_model_file), str(data), "--report", str(report)]) == 0
    printed = capsys.readouterr().out
    assert "[bold]<i>x" in printed
    assert "Everything is taken as normal" in printed
    assert "<i>x" not in report.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fault-start=0"], "counted from 1"),
        (["--fault-start=301"], "outside every recording"),
        (["--fault-start=soon"], "soon"),
        (["--fault-start=9", "--fault-end=9"], "must come after"),
        (["--fault-end=9"], "needs --fault-start"),
        (["--normal-label=fine"], "needs --label-column"),
        (["--fault-start=9", "--label-column=state"], "not both"),
        (["--label-column=absent"], "absent"),
    ],
)
def test_bad_options_are_refused(continuous_model_file, rich, capsys, options, message):
    assert main(["evaluate", str(continuous_model_file), str(rich), *options]) == 2
    assert message in capsys.readouterr().err


def test_the_report_never_replaces_a_recording(continuous_model_file, rich):
    before = rich.read_bytes()
    assert main(["evaluate", str(continuous_model_file), str(rich), "--report", str(rich)]) == 2
    assert rich.read_bytes() == before


@pytest.fixture
def campaign():
    """A good batch, a faulty one, and a good one."""
    return Samples.join(
        [
            plant.batches(
                1,
                seed=4,
                fault=fault,
                onset=45,
                start=plant.START + 200 * number * plant.PERIOD,
                first_id=number,
            )
            for number, fault in enumerate([None, "cooling_loss", None], 1)
        ]
    )


def test_each_batch_gets_its_first_alarm_and_verdict(
    evaluate, batch_model_file, campaign, tmp_path
):
    data = write_csv(campaign, tmp_path / "campaign.csv", label="state")
    report = tmp_path / "report.html"
    found = evaluate(batch_model_file, data, "--label-column=state", "--report", report)
    rows, (alarm, *_) = score(batch_model_file, data)
    first = [row["alarm"] for row in rows if row["batch"] == "B0002"].index("1") + 1

    assert [each["verdict"] for each in found["batches"]] == ["normal", "abnormal", "normal"]
    assert [each["ended"] for each in found["batches"]] == [True, True, False]
    faulty = found["batches"][1]
    assert (faulty["fault_sample"], faulty["delay_samples"]) == (46, first - 46)
    assert faulty["first_alarm"]["sample"] == first
    assert faulty["first_alarm"]["statistic"] == alarm["statistic"]
    assert faulty["first_alarm"]["tags"][0] == alarm["contributors"][0]["tag"]
    assert (found["overall"]["good_alarmed"], found["overall"]["faulty_alarmed"]) == (0, 1)
    assert "B0002" in report.read_text()


def test_a_batch_may_run_on_into_the_next_file(evaluate, batch_model_file, campaign, tmp_path):
    halves = np.array_split(np.arange(len(campaign)), 2)
    files = [write_csv(campaign.take(rows), tmp_path / f"{rows[0]}.csv") for rows in halves]
    whole = write_csv(campaign, tmp_path / "whole.csv")
    assert evaluate(batch_model_file, *files) == evaluate(batch_model_file, whole)


def test_an_id_that_is_used_again_is_another_batch(evaluate, batch_model_file, campaign, tmp_path):
    reused = replace(campaign, batches=[id.replace("B0003", "B0001") for id in campaign.batches])
    found = evaluate(batch_model_file, write_csv(reused, tmp_path / "reused.csv"))["batches"]
    assert [each["batch"] for each in found] == ["B0001", "B0002", "B0001"]
    assert sum(each["samples"] for each in found) == len(campaign)


def test_a_batch_cut_short_is_not_called_normal(evaluate, batch_model_file, campaign, tmp_path):
    found = evaluate(batch_model_file, write_csv(campaign.take(np.arange(30)), tmp_path / "a.csv"))
    assert found["batches"][0]["verdict"] == "unscored"
    assert found["overall"]["good_batches"] == 0
