"""What `monitor check` asks the broker. Nothing here changes anything, or fences a worker."""

from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass

from aiokafka import errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest

from monitor.service.bus import BusError
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.cluster import Cluster, connect
from monitor.service.kafka.metadata import Topic
from monitor.service.kafka.topics import Need, apply, exists, find_samples, needs, plan

# Stands in for a samples topic that is missing, so that the other topics can still be judged.
_SMALLEST = Topic(error=0, id="", partitions=1, replicas=1, rights=frozenset())


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


async def inspect_broker(clients: Clients) -> AsyncIterator[Finding]:
    settings = clients.settings
    try:
        async with connect(clients) as cluster:
            names = [need.name for need in needs(settings.topics, 1)]
            found = await cluster.describe([settings.samples_topic, *names])
            yield Finding(
                "broker", True, f"{settings.bootstrap_servers}, {settings.security_protocol}"
            )
            yield await _judge(f"topic {settings.samples_topic}", _samples(cluster))
            samples = found[settings.samples_topic]
            samples = _SMALLEST if samples.error else samples
            for need in needs(settings.topics, samples.partitions):
                yield await _judge(
                    f"topic {need.name}", _output(cluster, need, found[need.name], samples)
                )
            yield await _judge(f"group {settings.group}", _group(cluster))
            yield await _judge("transactions", _transactions(cluster))
    except BusError as error:
        yield Finding("broker", False, str(error))


async def _judge(subject: str, verdict: Awaitable[str]) -> Finding:
    try:
        return Finding(subject, True, await verdict)
    except BusError as error:
        return Finding(subject, False, str(error))


async def _samples(cluster: Cluster) -> str:
    topic = await find_samples(cluster, auto_create=False)
    _require(topic, ("Read",))
    return f"partitions: {topic.partitions}, which is how many workers can share the load"


async def _output(cluster: Cluster, need: Need, topic: Topic, samples: Topic) -> str:
    if exists(need.name, topic):
        _require(topic, need.rights)
    changes = await plan(cluster, need, topic, samples, dry_run=True)
    for change in changes:
        await apply(cluster, change)
    if changes:
        return f"the daemon will {' and '.join(change.what for change in changes)}"
    return f"partitions: {topic.partitions}"


def _require(topic: Topic, rights: tuple[str, ...]) -> None:
    if lacking := [right for right in rights if right not in topic.rights]:
        raise BusError(f"this user lacks rights on the topic: grant it {' and '.join(lacking)}")


async def _group(cluster: Cluster) -> str:
    # Any broker judges the right before it looks for the group. Asking for the coordinator
    # instead would make a new cluster create its offsets topic.
    request = DescribeGroupsRequest([cluster.clients.settings.group])
    (group,) = (await cluster.ask(request, "look up the group")).groups
    if group[0] == errors.GroupAuthorizationFailedError.errno:
        raise BusError("this user may not use the group: grant it Read on the group")
    return "allowed"


async def _transactions(cluster: Cluster) -> str:
    prefix = cluster.clients.settings.prefix
    request = FindCoordinatorRequest(f"{prefix}.0", CoordinationType.TRANSACTION)
    response = await cluster.ask(request, "look up the transaction coordinator")
    if response.error_code == errors.TransactionalIdAuthorizationFailed.errno:
        raise BusError(
            f"this user may not use transactional ids {prefix}.*: grant it Write on them"
        )
    return f"allowed, with ids {prefix}.*"
