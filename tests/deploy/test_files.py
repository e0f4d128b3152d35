"""The files in deploy/, as far as they can be checked without Grafana or a container engine."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from tests.support.kafka import wait_for
from tests.support.programs import ROOT, SCRIPTS
from tests.support.prometheus import DEPLOY, promtool


def load(name: str):
    return yaml.safe_load((DEPLOY / name).read_text())


def rules(name: str) -> list[dict]:
    return [rule for group in load(name)["groups"] for rule in group["rules"]]


PROMETHEUS = rules("prometheus/rules.yml")
GRAFANA = rules("grafana/provisioning/alerting/rules.yml")
DASHBOARDS = [json.loads(file.read_text()) for file in DEPLOY.glob("grafana/dashboards/*.json")]
SERVICES = load("compose.yml")["services"]


def write_deploy(folder: Path, *options: str) -> dict[Path, str]:
    subprocess.run([sys.executable, SCRIPTS / "write-deploy", "--to", folder, *options], check=True)
    return {file.relative_to(folder): file.read_text() for file in folder.rglob("*.*")}


def test_the_committed_files_are_what_their_source_writes(tmp_path):
    written = write_deploy(tmp_path)
    assert len(written) == len(DASHBOARDS) + 2
    assert written == {name: (DEPLOY / name).read_text() for name in written}


def test_links_can_point_elsewhere(tmp_path):
    options = "--grafana-url=https://g.example/", "--runbook-url=https://w.example/runbook"
    text = "".join(write_deploy(tmp_path, *options).values())
    assert "https://w.example/runbook#workerdown" in text
    assert "https://g.example/d/monitor-batch" in text
    assert "127.0.0.1" not in text


def test_promtool_shows_each_rule_firing_and_quiet():
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    promtool("test", "rules", DEPLOY / "prometheus/rules.test.yml")
    fired = re.findall(r'alertname="(\w+)"', (DEPLOY / "prometheus/rules.test.yml").read_text())
    assert set(fired) == {rule["alert"] for rule in PROMETHEUS}


def test_grafana_has_the_same_alerts():
    assert [
        (r["title"], r["data"][0]["model"]["expr"], r["for"], r["labels"]) for r in GRAFANA
    ] == [(r["alert"], r["expr"], r["for"], r["labels"]) for r in PROMETHEUS]


def test_grafana_rules_have_the_shape_that_provisioning_needs():
    (source,) = load("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    assert len({rule["uid"] for rule in GRAFANA}) == len(GRAFANA)
    for rule in GRAFANA:
        assert re.fullmatch(r"[\w-]{1,40}", rule["uid"])
        assert "$" not in str([rule["title"], rule["labels"]])  # it would name a variable
        steps = {step["refId"]: step for step in rule["data"]}
        assert steps.pop(rule["condition"])["model"]["expression"] in steps
        assert set(re.findall(r"\$values\.(\w+)", str(rule["annotations"]))) <= steps.keys()
        for step in steps.values():
            assert step["datasourceUid"] == source["uid"]
            assert step["relativeTimeRange"]["from"] > step["relativeTimeRange"]["to"]
    panels = [panel for board in DASHBOARDS for panel in board["panels"] if "targets" in panel]
    assert {panel["datasource"]["uid"] for panel in panels} == {source["uid"]}


def test_each_alert_links_to_its_runbook_and_a_dashboard():
    boards = {board["uid"]: board for board in DASHBOARDS}
    sections = {panel["id"]: panel["title"] for panel in boards["monitor-runbook"]["panels"]}
    for rule in PROMETHEUS:
        links = rule["annotations"]
        assert sections[int(links["runbook_url"].rpartition("viewPanel=")[2])] == rule["alert"]
        assert re.search(r"/d/([\w-]+)", links["dashboard_url"])[1] in boards


def test_ports_are_on_loopback_and_no_password_or_root_is_built_in():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}
    password = SERVICES["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"]
    assert password.startswith("${GRAFANA_PASSWORD:?")
    assert int(re.findall(r"^USER (\d+)", (DEPLOY / "Dockerfile").read_text(), re.M)[-1]) > 0


def test_the_commands_of_the_compose_file_lead_to_alarms(site, tmp_path):
    """Outside containers: with this test's folder and broker, and at full speed."""

    def here(text: str) -> str:
        return text.replace("/var/lib/monitor", str(tmp_path))

    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    _, script, folder = SERVICES["fit"]["entrypoint"]
    command = [sys.executable, DEPLOY / "compose" / Path(script).name, here(folder)]
    subprocess.run(command, check=True, env=os.environ | path, cwd=ROOT)

    settings = here((DEPLOY / "compose/monitor.toml").read_text())
    settings = settings.replace("kafka:9092", site.broker.address)
    settings = settings.replace('"plant.', f'"{site.group}.').replace(
        '"monitor"', f'"{site.group}"'
    )
    site.config.write_text(settings)
    daemon = site.start()
    replay = site.command(*shlex.split(here(SERVICES["replay"]["command"])), "--speed=max")
    assert replay.returncode == 0, replay.stderr

    for unit, kind in (
        ("cstr-1", "kpi_related"),
        ("cstr-2", "kpi_unrelated"),
        ("reactor-2", "batch"),
    ):
        labels = {"unit": unit, "kind": kind}
        wait_for(lambda labels=labels: daemon.metric("monitor_alarms_raised_total", **labels), unit)
