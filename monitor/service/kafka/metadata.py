"""Version 10 of Kafka's Metadata request, which aiokafka lacks.

It is the first to give a topic's id, the one sure sign that the topic was deleted and made again.
It also tells what the caller may do with each topic.
"""

from dataclasses import dataclass
from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
)

_TEXT = CompactString("utf-8")
_ID = (("id_high", Int64), ("id_low", Int64))
_OPERATIONS = {"Read": 3, "Write": 4}  # bits of the broker's mask


@dataclass(frozen=True)
class Topic:
    error: int  # Kafka's code; 0 where the topic exists and may be seen
    id: str
    partitions: int
    replicas: int
    rights: frozenset[str]


def _list(*fields: tuple[str, Any]) -> Any:
    return CompactArray(*fields, tagged_fields=())


class _Response(Response):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _list(("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT))),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        (
            "topics",
            _list(
                ("error", Int16),
                ("name", _TEXT),
                *_ID,
                ("internal", Boolean),
                (
                    "partitions",
                    _list(
                        ("error", Int16),
                        ("index", Int32),
                        ("leader", Int32),
                        ("leader_epoch", Int32),
                        ("replicas", CompactArray(Int32)),
                        ("in_sync", CompactArray(Int32)),
                        ("offline", CompactArray(Int32)),
                    ),
                ),
                ("operations", Int32),
            ),
        ),
        ("cluster_operations", Int32),
        tagged_fields=(),
    )


class _Request(RequestStruct):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    RESPONSE_TYPE = _Response
    SCHEMA = Schema(
        ("topics", _list(*_ID, ("name", _TEXT))),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_operations", Boolean),
        ("include_topic_operations", Boolean),
        tagged_fields=(),
    )


class DescribeTopics(Request[_Request]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: list[str], *, auto_create: bool) -> None:
        self._fields = ([(0, 0, name) for name in names], auto_create, False, True)

    def build(self, request_struct_class: type[_Request]) -> _Request:
        return request_struct_class(*self._fields)


def topics_in(response: Any) -> dict[str, Topic]:
    return {
        topic["name"]: Topic(
            error=topic["error"],
            id=f"{topic['id_high'] % 2**64:016x}{topic['id_low'] % 2**64:016x}",
            partitions=len(topic["partitions"]),
            replicas=max((len(part["replicas"]) for part in topic["partitions"]), default=0),
            rights=frozenset(
                right for right, bit in _OPERATIONS.items() if topic["operations"] >> bit & 1
            ),
        )
        for topic in response.to_object()["topics"]
    }
