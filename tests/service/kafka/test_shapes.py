"""One Tennessee Eastman recording gives the same alarms however it arrives."""

from pathlib import Path
from typing import NamedTuple

import orjson
import pytest

from monitor.cli.main import main
from monitor.samples import Samples
from tests.support.kafka import wait_for
from tests.support.plant import write_csv
from tests.support.shapes import SHAPES, in_shape, write_long
from tests.support.tables import read
from tests.support.traffic import assert_same, keyed, scored

UNIT = "d13_te"


class Case(NamedTuple):
    model: Path
    samples: Samples
    alarms: list[dict]


@pytest.fixture(scope="module")
def te(te_dir, tmp_path_factory) -> Case:
    folder = tmp_path_factory.mktemp("shapes")
    model, recording = folder / "te.model", te_dir / f"{UNIT}.dat"
    fit = ["fit", "continuous", te_dir / "d00.dat", "--kpi", "XMEAS_35", "-o", model]
    assert main([str(word) for word in fit]) == 0
    alarms, _ = scored(model, [recording], folder)
    assert len(alarms) >= 2
    return Case(model, read(recording), alarms)


@pytest.mark.parametrize("write", [write_csv, write_long])
def test_as_a_file(te, tmp_path, write):
    alarms, _ = scored(te.model, [write(te.samples, tmp_path / "export.csv")], tmp_path)
    assert_same(alarms, te.alarms)


@pytest.mark.parametrize("shape", ["native", *SHAPES])
def test_through_kafka_with_a_crash_midway(te, site, shape):
    # The long allowance keeps a slow restart from passing for a quiet unit.
    site.configure(
        {"*": te.model}, partitions=2, extra=f'[messages]\nshape = "{shape}"\nlateness = "1h"'
    )
    records = keyed(te.samples) if shape == "native" else in_shape(te.samples, shape)
    cut = len(records) // 5 + 1  # for one tag a message, in the middle of a sample
    site.broker.send(site.samples, records[:cut])
    daemon = site.start()
    site.drain()
    daemon.kill()
    site.broker.send(site.samples, records[cut:])
    daemon = site.start()
    site.drain()
    assert_same(site.broker.messages(site.alarms), te.alarms)
    assert daemon.metric("monitor_rejected_total") == 0


def test_a_unit_split_over_two_workers_is_never_scored(te, site):
    site.configure({"*": te.model}, partitions=2, extra='[messages]\nshape = "single"')
    records = in_shape(te.samples, "single")[: 52 * 300]
    for partition in (0, 1):
        share = [
            (f"{UNIT}.{body.pop('tag')}".encode(), orjson.dumps(body))
            for body in (orjson.loads(value) for _, value in records[partition::2])
        ]
        site.broker.send(site.samples, share, partition)
    daemons = site.start(), site.start()
    site.drain()
    alarms = wait_for(lambda: site.broker.messages(site.alarms), "a data alarm")
    assert {alarm["kind"] for alarm in alarms} == {"data"}
    for daemon in daemons:
        daemon.wait_ready()
        unscored = daemon.metric("monitor_samples_total", verdict="unscored")
        assert daemon.metric("monitor_samples_total") == unscored
    assert sum(daemon.metric("monitor_incidents_total", kind="unit_split") for daemon in daemons)
