import re
import time
from dataclasses import replace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.demo import plant
from monitor.scoring import Reason, Verdict
from tests.support.engine import edited, rows
from tests.support.pages import ODD
from tests.support.programs import ROOT
from tests.support.prometheus import promtool


class Scrape:
    def __init__(self, desk):
        self.text = desk.get("/metrics")[1]
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name: str, **labels) -> list[float]:
        return [
            sample.value
            for sample in self.samples
            if sample.name == f"monitor_{name}" and labels.items() <= sample.labels.items()
        ]


def test_all_that_can_change_a_verdict_equals_the_scores(desk):
    continuous = desk.feed(plant.continuous(60, seed=1, fault="rich_feed", onset=30))
    batch = desk.feed(rows(plant.batches(1, seed=1, fault="cooling_loss"), slice(60)))
    scrape = Scrape(desk)
    for result in (continuous, batch):
        unit, last = result.samples.units[0], {k: v[-1] for k, v in result.columns().items()}
        assert scrape("unit_verdict", unit=unit) == [Verdict[last["verdict"]]]
        assert scrape("unit_severity_ratio", unit=unit) == pytest.approx([last["severity"]])
        assert scrape("unit_last_sample_timestamp_seconds", unit=unit) == [
            result.samples.times[-1] / 1e6
        ]
        for name in result.route.model.statistics:
            for metric, column in (("statistic", name), ("statistic_limit", f"{name}_limit")):
                assert scrape(metric, unit=unit, statistic=name) == pytest.approx([last[column]])

    assert scrape("batch_in_control_ratio") == pytest.approx([last["p_in_control"]])
    assert scrape("batch_progress_ratio") == pytest.approx([last["progress"]])
    predicted = [continuous.columns()[f"predicted_{plant.KPI}{end}"][-1] for end in ("", "_low")]
    assert scrape("kpi_predicted", kpi=plant.KPI)[:2] == pytest.approx(predicted)
    assert scrape("kpi_reading") == pytest.approx([continuous.samples.values[-1, -1]])
    assert scrape("kpi_bound") == pytest.approx(continuous.route.model.kpi_bounds[0])
    assert "B0001" not in scrape.text


def test_an_alarm_that_has_cleared_leaves_a_trace(desk):
    samples = plant.continuous(200, seed=1, fault="rich_feed", onset=20, until=50)
    desk.feed(rows(samples, slice(45)), ago=30)
    during = Scrape(desk)
    assert during("alarm_active", unit="cstr-1", model="cstr", kind="kpi_related") == [1]
    assert 0.5 < sum(during("alarm_contribution_ratio", kind="kpi_related")) < 1.01

    desk.feed(rows(samples, slice(45, None)))
    after = Scrape(desk)
    assert after("alarm_active") == [0, 0, 0]
    assert after("alarm_contribution_ratio") == []
    assert after("alarms_raised_total", kind="kpi_related") == [1]
    assert after("alarm_raised_age_seconds", kind="kpi_related")[0] >= 30


def test_an_unscored_unit_has_no_statistics(desk):
    desk.feed(edited(plant.continuous(20), slice(-1, None), None, np.nan))
    desk.feed(edited(plant.continuous(20, unit="cstr-2"), -1, plant.CONTINUOUS_TAGS[0], np.nan))
    scrape = Scrape(desk)
    assert scrape("unit_verdict", unit="cstr-1") == [Verdict.unscored]
    assert scrape("unit_unscored_reason", unit="cstr-1") == [Reason.too_few_tags]
    assert scrape("statistic", unit="cstr-1") == scrape("unit_severity_ratio", unit="cstr-1") == []
    assert scrape("unit_missing_tags", unit="cstr-2") == [1]


def test_silence_needs_a_worker_that_has_caught_up_and_a_unit_that_owes_samples(desk):
    desk.feed(plant.continuous(10), ago=3600)
    desk.feed(plant.continuous(10, unit="cstr-2"))
    desk.feed(plant.batches(1, unit="reactor-idle"), ago=3600)
    desk.feed(rows(plant.batches(1, unit="reactor-busy"), slice(10)), ago=3600)

    def silent() -> set[str]:
        found = Scrape(desk).samples
        return {s.labels["unit"] for s in found if s.name == "monitor_unit_silent" and s.value}

    desk.status.caught_up[0] = time.time() - 3590
    assert silent() == set()
    assert Scrape(desk)("lag_seconds", partition="0")[0] >= 3590
    desk.status.caught_up[0] = time.time()
    assert silent() == {"cstr-1", "reactor-busy"}


def test_a_unit_appears_once_and_leaves_with_its_partition(desk):
    desk.feed(plant.continuous(10), partition=0, ago=50)
    desk.feed(plant.continuous(30, unit="cstr-2"), partition=0)
    desk.feed(plant.continuous(20), partition=1)
    times = Scrape(desk)("unit_last_sample_timestamp_seconds")
    assert times == [(plant.START + count * plant.PERIOD) / 1e6 for count in (29, 19)]
    del desk.status.engines[0]
    assert "cstr-2" not in Scrape(desk).text


def test_odd_names_and_readings_pass_promtool(desk):
    names = [f"cstr{ODD}", "cstr\n# HELP x", "cstr\\n", "cstr\r\t\u2028"]
    for name in names:
        desk.feed(edited(plant.continuous(20, unit=name), slice(10, None), None, 1e308))
    batch = rows(plant.batches(1, unit=f"reactor{ODD}"), slice(20))
    desk.feed(replace(batch, values=batch.values * -1e300))
    scrape = Scrape(desk)
    promtool("check", "metrics", text=scrape.text)
    assert [scrape("unit_info", unit=name) for name in names] == [[1]] * len(names)


def test_counters_start_at_zero(desk):
    desk.status.samples["normal"] += 3
    scrape = Scrape(desk)
    assert sorted(scrape("samples_total")) == [0, 0, 0, 0, 3]
    for name in ("rejected_total", "unscored_total", "incidents_total", "commit_failures_total"):
        assert set(scrape(name)) == {0}


def test_the_manual_lists_every_metric(desk):
    declared = set(re.findall(r"^# TYPE (\w+)", Scrape(desk).text, re.MULTILINE))
    assert all(name.startswith("monitor_") for name in declared)
    listed = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE))
    assert listed == {name for name in declared if not name.startswith("monitor_process_")}
