"""What the worker tells the metrics and the status page."""

from collections import Counter, deque
from dataclasses import dataclass, field

from monitor.engine.engine import Engine
from monitor.events import Alarm, Kind


@dataclass
class Status:
    """Written by the worker on the event loop, and read there."""

    alive: bool = True  # false once the worker's loop has stopped making progress
    not_ready: str | None = "starting"  # the cause, or None when ready
    engines: dict[int, Engine] = field(default_factory=dict)  # by owned, restored partition
    partitions: int = 0  # in the samples topic, owned or not
    lag: dict[int, int] = field(default_factory=dict)  # records, by owned partition
    # By owned partition: the `time.time()` up to which everything has been read. A unit's
    # silence is measured up to this, so a backlog or an outage does not look like silence.
    caught_up: dict[int, float] = field(default_factory=dict)
    restore_seconds: dict[int, float] = field(default_factory=dict)
    samples: Counter[str] = field(default_factory=Counter)  # by verdict
    unscored: Counter[str] = field(default_factory=Counter)  # by reason
    rejected: Counter[str] = field(default_factory=Counter)  # by reason
    incidents: Counter[str] = field(default_factory=Counter)  # by one of INCIDENTS
    commits: int = 0
    commit_failures: int = 0
    reload_ok: bool = True
    recent: deque[Alarm] = field(default_factory=lambda: deque(maxlen=200))  # committed, in order
    # The `time.time()` at which this worker committed the latest raise, by unit and kind.
    raised_at: dict[tuple[str, Kind], float] = field(default_factory=dict)


INCIDENTS = (
    "offset_expired",
    "topic_recreated",
    "partitions_added",
    "state_lost",
    "unit_split",
    "unit_moved",
)
