"""Real Prometheus with the rules of deploy/, and its promtool."""

import json
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import yaml

from tests.support.kafka import free_port, wait_for
from tests.support.programs import ROOT, require

DEPLOY = ROOT / "deploy"


def _program(name: str) -> str:
    return require(shutil.which(name), name, "apt-get install prometheus")


def promtool(*arguments, text: str | None = None) -> None:
    """Fails with promtool's own words unless it is content."""
    command = [_program("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    """The shipped settings and rules, but for the target, and with every interval one second."""

    def __init__(self, folder: Path, target: int):
        self.folder, self.port = folder, free_port()
        settings = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        settings["global"] = {"scrape_interval": "1s"}
        settings["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{target}"]}]
        rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())
        for group in rules["groups"]:
            group["interval"] = "1s"
        folder.mkdir(exist_ok=True)
        (folder / "prometheus.yml").write_text(yaml.dump(settings))
        (folder / "rules.yml").write_text(yaml.dump(rules))

    def __enter__(self):
        command = [
            _program("prometheus"),
            f"--config.file={self.folder}/prometheus.yml",
            f"--storage.tsdb.path={self.folder}/data",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_for(self._scraping, "Prometheus to scrape")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _scraping(self) -> bool:
        log = (self.folder / "log").read_text()
        assert self.process.poll() is None, log
        return "Server is ready" in log and bool(self.query("up == 1"))

    def api(self, path: str, **parameters):
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}?{urlencode(parameters)}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(url, timeout=60) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def query(self, expression: str) -> list[dict]:
        """The labels of each series, and its `value`."""
        found = self.api("query", query=expression)["result"]
        return [series["metric"] | {"value": float(series["value"][1])} for series in found]

    def firing(self) -> dict[tuple[str, str | None], dict]:
        """Annotations, by alert and unit."""
        return {
            (alert["labels"]["alertname"], alert["labels"].get("unit")): alert["annotations"]
            for alert in self.api("alerts")["alerts"]
            if alert["state"] == "firing"
        }

    def settle(self) -> None:
        """Wait until every rule has been evaluated on what the target says now."""
        (now,) = self.query("vector(time())")
        wait_for(lambda: self.query(f"timestamp(monitor_ready) > {now['value']}"), "a new scrape")
        seen = self._evaluated()
        for _ in range(2):  # the first may have begun before the scrape
            seen = wait_for(lambda seen=seen: self._evaluated(after=seen), "the rules to run")

    def _evaluated(self, after: tuple[str, ...] = ()) -> tuple[str, ...]:
        """When each group last ran, if all have run since `after`."""
        times = tuple(group["lastEvaluation"] for group in self.api("rules")["groups"])
        return () if any(map(str.__eq__, times, after)) else times
