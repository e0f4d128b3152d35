"""The topics that the daemon needs, and how it makes them."""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import Any

from aiokafka import errors
from aiokafka.protocol.admin import (
    AlterConfigsRequest,
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DescribeConfigsRequest,
)

from monitor.service.bus import BusError
from monitor.service.kafka.clients import explain
from monitor.service.kafka.cluster import Cluster
from monitor.service.kafka.metadata import Topic
from monitor.settings.kafka import Topics

log = logging.getLogger(__name__)

# A restore reads all that is not yet compacted, and Kafka never compacts the newest segment.
COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 << 20),
    "segment.ms": str(10 * 60 * 1000),
    "min.cleanable.dirty.ratio": "0.2",
    "min.compaction.lag.ms": "0",
    "delete.retention.ms": str(60 * 60 * 1000),
    "max.message.bytes": str(1 << 20),
}
APPEAR_SECONDS = 3.0  # for a new topic to show in a broker's metadata

_TOPIC_RESOURCE = 2
_MISSING = (errors.UnknownTopicOrPartitionError.errno, errors.LeaderNotAvailableError.errno)


@dataclass(frozen=True)
class Need:
    name: str
    partitions: int  # at least
    rights: tuple[str, ...] = ("Write",)
    config: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """A step towards meeting a need."""

    what: str
    right: str  # the ACL operation that it takes
    request: object


def needs(topics: Topics, partitions: int) -> list[Need]:
    outputs = (topics.alarms, topics.summaries, topics.dead_letters, topics.scores)
    return [
        *(Need(name, 1) for name in outputs if name),
        Need(topics.state, partitions, ("Read", "Write"), COMPACTED),
        Need(topics.units, 1, ("Read", "Write"), COMPACTED),
    ]


def exists(name: str, topic: Topic) -> bool:
    if topic.error == errors.TopicAuthorizationFailedError.errno:
        raise BusError(f"this user may not see the topic {name}: grant it Describe")
    if topic.error and topic.error not in _MISSING:
        raise BusError(f"the topic {name}: {explain(errors.for_code(topic.error)())}")
    return not topic.error


async def find_samples(cluster: Cluster, *, auto_create: bool) -> Topic:
    """The samples topic is the plant's: it is made only by a broker that makes topics on use."""
    name = cluster.clients.settings.samples_topic
    topic = (await cluster.describe([name]))[name]
    if not exists(name, topic) and auto_create:
        await cluster.describe([name], auto_create=True)
        topic = await _await_topic(cluster, Need(name, 1))
    if not exists(name, topic):
        raise BusError(f"the topic {name} does not exist: create it, or correct samples_topic")
    return topic


async def provide(cluster: Cluster, samples: Topic) -> dict[str, Topic]:
    """Make whatever is missing, and give every topic as it then is."""
    wanted = needs(cluster.clients.settings.topics, samples.partitions)
    found = await cluster.describe(need.name for need in wanted)
    for need in wanted:
        if changes := await plan(cluster, need, found[need.name], samples):
            for change in changes:
                await apply(cluster, change)
                log.info("changed a topic", extra={"detail": change.what})
            found[need.name] = await _await_topic(cluster, need)
        if found[need.name].partitions < need.partitions:
            raise BusError(f"the topic {need.name} is not available yet")
    return found


async def plan(
    cluster: Cluster, need: Need, topic: Topic, samples: Topic, *, dry_run: bool = False
) -> list[Change]:
    """With `dry_run`, the broker judges each change but does not make it."""
    timeout, config = round(1000 * APPEAR_SECONDS), list(need.config.items())
    if not exists(need.name, topic):
        single = need.name == cluster.clients.settings.topics.units
        new = (need.name, 1 if single else samples.partitions, samples.replicas, (), config)
        create = CreateTopicsRequest([new], timeout, dry_run)
        return [Change(f"create the topic {need.name}", "Create", create)]
    changes = []
    if topic.partitions < need.partitions:
        grow = CreatePartitionsRequest([(need.name, (need.partitions, None))], timeout, dry_run)
        changes.append(Change(f"give {need.name} {need.partitions} partitions", "Alter", grow))
    # A broker that makes topics on use makes them with a retention that would delete the state.
    if need.config and await _cleanup_policy(cluster, need.name) not in (None, "compact"):
        alter = AlterConfigsRequest([(_TOPIC_RESOURCE, need.name, config)], dry_run)
        changes.append(Change(f"set cleanup.policy=compact on {need.name}", "AlterConfigs", alter))
    return changes


async def apply(cluster: Cluster, change: Change) -> None:
    response = (await cluster.ask(change.request, change.what)).to_object()
    outcome: dict[str, Any] = (response.get("topic_errors") or response["resources"])[0]
    error = errors.for_code(outcome["error_code"])
    if error in (errors.TopicAuthorizationFailedError, errors.ClusterAuthorizationFailedError):
        raise BusError(
            f"this user may not {change.what}: grant it {change.right} on that topic, or have an "
            "administrator do it (docs/operations.md lists the topics)"
        )
    # The last two mean that another worker was quicker.
    if error not in (errors.NoError, errors.TopicAlreadyExistsError, errors.InvalidPartitionsError):
        raise BusError(f"could not {change.what}: {outcome['error_message'] or explain(error())}")


async def _cleanup_policy(cluster: Cluster, name: str) -> str | None:
    """None where this user may not read it."""
    request = DescribeConfigsRequest([(_TOPIC_RESOURCE, name, ["cleanup.policy"])])
    (resource,) = (await cluster.ask(request, f"look up {name}")).to_object()["resources"]
    return next((entry["config_value"] for entry in resource["config_entries"]), None)


async def _await_topic(cluster: Cluster, need: Need) -> Topic:
    for _ in range(round(APPEAR_SECONDS / 0.05)):
        topic = (await cluster.describe([need.name]))[need.name]
        if topic.partitions >= need.partitions:
            break
        await asyncio.sleep(0.05)
    return topic
