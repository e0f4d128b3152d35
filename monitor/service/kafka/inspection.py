"""What `monitor check` asks the broker. Nothing here changes anything, or fences a worker."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from dataclasses import dataclass

from aiokafka import errors
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.transaction import EndTxnRequest

from monitor.formats.messages import Decoder
from monitor.service.bus import BusError
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.cluster import Cluster, connect
from monitor.service.kafka.metadata import Topic
from monitor.service.kafka.records import read_tail
from monitor.service.kafka.topics import Need, apply, find_samples, needs, plan

PEEK = 200  # records

# Stands in for a samples topic that is missing, so that the other topics can still be judged.
_SMALLEST = Topic(error=0, id="", partitions=1, replicas=1, rights=frozenset())


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


async def inspect_broker(clients: Clients, decoder: Decoder | None) -> AsyncIterator[Finding]:
    """With a decoder, the newest messages are tried on it too."""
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
            if decoder and "Read" in samples.rights:
                yield await _judge("messages", _messages(clients, samples, decoder))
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
    changes = await plan(cluster, need, topic, samples, dry_run=True)
    _require(topic, need.rights)
    for change in changes:
        await apply(cluster, change)
    if changes:
        return f"the daemon will {' and '.join(change.what for change in changes)}"
    return f"partitions: {topic.partitions}"


def _require(topic: Topic, rights: tuple[str, ...]) -> None:
    if lacking := [right for right in rights if right not in topic.rights]:
        raise BusError(f"this user lacks rights on the topic: grant it {' and '.join(lacking)}")


async def _messages(clients: Clients, topic: Topic, decoder: Decoder) -> str:
    records = [each async for block in read_tail(clients, topic.partitions, PEEK) for each in block]
    if not records:
        return "none yet"
    rejected = decoder.decode(records, now=0).rejected
    if not rejected:
        return f"the latest {len(records)} are understood"
    ((reason, _),) = Counter(rejection.reason for rejection in rejected).most_common(1)
    example = next(rejection.detail for rejection in rejected if rejection.reason == reason)
    account = (
        f"{len(rejected)} of the latest {len(records)} would be rejected ({reason}: {example})"
    )
    if len(rejected) == len(records):
        raise BusError(account)
    return account


# These two send what a worker would, as nobody. Any broker judges the right first, and then finds
# nothing to act on. Asking for a coordinator would make a new cluster create its internal topics.


async def _group(cluster: Cluster) -> str:
    request = HeartbeatRequest(cluster.clients.settings.group, -1, "check")
    response = await cluster.ask(request, "look up the group")
    if response.error_code == errors.GroupAuthorizationFailedError.errno:
        raise BusError("this user may not use the group: grant it Read on the group")
    return "allowed"


async def _transactions(cluster: Cluster) -> str:
    prefix = cluster.clients.settings.prefix
    response = await cluster.ask(
        EndTxnRequest(f"{prefix}.check", -1, -1, False), "try a transaction"
    )
    if response.error_code == errors.TransactionalIdAuthorizationFailed.errno:
        raise BusError(
            f"this user may not use transactional ids {prefix}.*: grant it Write on them"
        )
    return f"allowed, with ids {prefix}.*"
