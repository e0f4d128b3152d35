"""Kafka, `monitor run` and Prometheus, all real, with the shipped rules and dashboards."""

import json
import re
from urllib.parse import quote

import numpy as np
import pytest
import yaml

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.demo import plant
from monitor.engine.fitted import Fitted
from monitor.formats.messages import encode_samples
from monitor.formats.model_file import save_model
from tests.support.engine import edited, rows
from tests.support.kafka import wait_for
from tests.support.pages import ODD
from tests.support.plant import history
from tests.support.prometheus import DEPLOY, Prometheus, promtool

CSTR, REACTOR = f"cstr {ODD}", f"reactor {ODD}"
ONSET = 30


@pytest.fixture
def watched(site, continuous_model_file, tmp_path):
    good = plant.batches(30)
    options = BatchOptions(quality={plant.QUALITY: plant.final_quality(good)})
    save_model(Fitted.of(fit_batch(history(good), options), history(good)), tmp_path / "b.model")
    site.configure({"cstr*": continuous_model_file, "reactor*": tmp_path / "b.model"})
    daemon = site.start().wait_ready()
    with Prometheus(tmp_path / "prometheus", daemon.port) as prometheus:
        yield daemon, prometheus


def send(site, *blocks) -> None:
    for block in blocks:
        keys = [unit.encode() for unit in block.units]
        site.broker.send(site.samples, zip(keys, encode_samples(block), strict=True))
    site.drain()


def test_alerts_fire_on_faults_and_not_before_and_every_query_runs(site, watched):
    daemon, prometheus = watched
    blind = plant.continuous(70, seed=3, unit="cstr-blind")
    streams = [
        plant.continuous(70, seed=1, unit=CSTR, fault="rich_feed", onset=ONSET),
        plant.continuous(70, seed=2, unit="cstr-fouled", fault="fouling", onset=ONSET),
        plant.batches(1, seed=4, unit=REACTOR, fault="cooling_loss", onset=ONSET),
        edited(blind, slice(ONSET, None), None, np.nan),
        plant.continuous(70, seed=4, unit="cstr-well"),
    ]
    send(site, *(rows(stream, slice(ONSET)) for stream in streams))
    prometheus.settle()
    assert len(prometheus.query("monitor_unit_verdict == 1")) == len(streams)
    assert prometheus.firing() == {}

    site.broker.send(site.samples, [(b"cstr-well", b"not a message")])
    send(site, *(rows(stream, slice(ONSET, 70)) for stream in streams))
    prometheus.settle()
    firing = prometheus.firing()
    # A fault may be seen a few samples before it reaches the KPI.
    assert firing.keys() - {("KpiUnrelatedFault", CSTR)} == {
        ("KpiRelatedFault", CSTR),
        ("KpiUnrelatedFault", "cstr-fouled"),
        ("AbnormalBatch", REACTOR),
        ("DataProblem", "cstr-blind"),
        ("RejectedMessages", None),
    }
    for annotations in firing.values():
        address, _, path = annotations["page_url"].removeprefix("http://").partition("/")
        assert (address, daemon.get(f"/{path}")[0]) == (f"127.0.0.1:{daemon.port}", 200)

    promtool("check", "metrics", text=daemon.get("/metrics")[1])
    rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    check_grafana_rules(prometheus, firing.keys(), daemon.port)
    for file in (DEPLOY / "grafana/dashboards").glob("*.json"):
        unit = REACTOR if file.stem == "batch" else CSTR
        check_dashboard(prometheus, json.loads(file.read_text()), unit)


def check_grafana_rules(prometheus, expected, port: int) -> None:
    found = set()
    provisioned = yaml.safe_load((DEPLOY / "grafana/provisioning/alerting/rules.yml").read_text())
    for rule in (rule for group in provisioned["groups"] for rule in group["rules"]):
        results = {
            step["refId"]: prometheus.query(step["model"]["expr"])
            for step in rule["data"]
            if "expr" in step["model"]
        }
        if rule["for"] == "0s":
            found |= {(rule["title"], row.get("unit")) for row in results["A"] if row["value"] > 0}
        if "WORKER" in results:
            workers = {row["unit"]: row["instance"] for row in results["WORKER"]}
            assert workers == {row["unit"]: f"127.0.0.1:{port}" for row in results["A"]}
    assert found == set(expected)


def check_dashboard(prometheus, dashboard: dict, unit: str) -> None:
    """Fill the variables in as Grafana's manual says, and expect data in every panel."""
    chosen = {}
    formats = {"raw": str, "percentencode": lambda value: quote(value, safe="")}

    def filled(query: str) -> str:
        query = query.replace("$__rate_interval", "1m")
        return re.sub(r"\$\{(\w+):(\w+)\}", lambda use: formats[use[2]](chosen[use[1]]), query)

    for variable in dashboard["templating"]["list"]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        options = prometheus.api(f"label/{label}/values", **{"match[]": filled(selector)})
        assert unit in options if variable["name"] == "unit" else len(options) == 1
        chosen[variable["name"]] = unit if variable["name"] == "unit" else options[0]
    for panel in dashboard["panels"]:
        for target in panel.get("targets", []):
            query = filled(target["expr"])
            wait_for(lambda query=query: prometheus.query(query), f"data for {query}")


def test_a_brief_first_alarm_fires_and_a_restart_does_not_repeat_it(
    site, continuous_model_file, tmp_path
):
    site.configure({"cstr*": continuous_model_file})
    first = site.start().wait_ready()
    send(site, plant.continuous(200, seed=1, fault="rich_feed", onset=20, until=40))
    assert first.metric("monitor_alarm_active") == 0
    with Prometheus(tmp_path / "first", first.port) as prometheus:
        prometheus.settle()
        assert ("KpiRelatedFault", "cstr-1") in prometheus.firing()

    first.stop()
    second = site.start().wait_ready()
    with Prometheus(tmp_path / "second", second.port) as prometheus:
        prometheus.settle()
        assert prometheus.query('monitor_alarms_raised_total{kind="kpi_related"} > 0')
        assert prometheus.firing() == {}
