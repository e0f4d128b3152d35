"""The text of /metrics, built from a snapshot at scrape time. These are the worker's own."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from monitor.formats.messages import REASONS
from monitor.scoring import Reason, Verdict
from monitor.service.snapshot import Snapshot
from monitor.service.status import INCIDENTS
from monitor.service.unit_metrics import unit_metrics

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_PROCESS = ProcessCollector(namespace="monitor", registry=None)
_STARTED = time.monotonic()


def render_metrics(snapshot: Snapshot) -> list[bytes]:
    """In parts, since with many units every whole copy of it is tens of megabytes."""
    registry = CollectorRegistry()
    registry.register(_PROCESS)
    registry.register(_WorkerCollector(snapshot))
    return [generate_latest(registry), *unit_metrics(snapshot)]


@dataclass(eq=False)
class _WorkerCollector:
    snapshot: Snapshot

    def collect(self) -> Iterator[Metric]:
        snapshot, status = self.snapshot, self.snapshot.status
        yield _counts("samples", "Samples judged.", "verdict", Verdict.__members__, status.samples)
        reasons = [reason.name for reason in Reason if reason is not Reason.none]
        yield _counts(
            "unscored", "Samples that could not be judged.", "reason", reasons, status.unscored
        )
        yield _counts("rejected", "Messages refused.", "reason", REASONS, status.rejected)
        yield _counts(
            "incidents", "Surprises in the samples topic.", "kind", INCIDENTS, status.incidents
        )
        for name, meaning, count in (
            ("commits", "Transactions committed.", status.commits),
            ("commit_failures", "Transactions that failed.", status.commit_failures),
        ):
            yield CounterMetricFamily(f"monitor_{name}", meaning, value=count)

        units = sum(len(watched.overview.units) for watched in snapshot.watched)
        for name, meaning, value in (
            ("ready", "1 while the worker is ready.", status.not_ready is None),
            ("uptime_seconds", "Time since the worker started.", time.monotonic() - _STARTED),
            ("reload_ok", "0 if the latest reload was refused.", status.reload_ok),
            ("units", "Units on this worker.", units),
            ("partitions", "Partitions of the samples topic.", status.partitions),
            ("partitions_owned", "Partitions that this worker scores.", len(snapshot.overviews)),
        ):
            yield GaugeMetricFamily(f"monitor_{name}", meaning, value=value)

        behind = {partition: snapshot.behind(partition) for partition in status.caught_up}
        yield _by_partition("lag_records", "Records not yet read.", status.lag)
        yield _by_partition("lag_seconds", "Time since every record had been read.", behind)
        yield _by_partition(
            "restore_seconds", "Time that restoring the state took.", status.restore_seconds
        )


def _counts(
    name: str, meaning: str, label: str, known: Iterable[str], counts: Mapping[str, int]
) -> Metric:
    """Known values start at 0, since Prometheus sees no increase in a series' first sample."""
    family = CounterMetricFamily(f"monitor_{name}", meaning, labels=[label])
    for value, count in {**dict.fromkeys(known, 0), **counts}.items():
        family.add_metric([value], count)
    return family


def _by_partition(name: str, meaning: str, values: Mapping[int, float]) -> Metric:
    family = GaugeMetricFamily(f"monitor_{name}", meaning, labels=["partition"])
    for partition, value in values.items():
        family.add_metric([str(partition)], value)
    return family
