"""What the worker needs of a message bus. Kafka provides it, and so does the demo's memory."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from monitor.errors import MonitorError
from monitor.formats import messages
from monitor.service.claims import Claims

Stream = Literal["alarms", "summaries", "scores", "dead_letters", "state", "units"]
Message = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes]]]  # key, value, headers


class BusError(MonitorError):
    """The bus failed. The worker drops all that is not committed, and joins again."""


class LoginError(BusError):
    """The broker turned our credentials down, or we turned down its certificate."""


class Record(messages.Record, Protocol):
    @property
    def offset(self) -> int: ...


@dataclass(frozen=True)
class Source:
    """The samples topic."""

    id: str  # differs once the topic has been deleted and made again
    partitions: int


@dataclass(frozen=True)
class Saved:
    """What a new owner finds of a partition."""

    state: Mapping[str, bytes]
    first: int  # the oldest offset that can still be read
    end: int
    group_offset: int | None = None


@dataclass(frozen=True)
class Fetched:
    records: Sequence[Record]
    position: int  # the next offset to read
    lag: int
    at: float  # the `time.time()` at which `lag` was true


@dataclass(frozen=True)
class Commit:
    """Published whole or not at all."""

    messages: Mapping[Stream, Sequence[Message]]
    offset: int | None  # the group's new offset, where the state is saved up to it


class Lease(Protocol):
    """The sole right to publish for one partition. Taking it ends any earlier owner's."""

    async def load(self) -> Saved: ...

    async def commit(self, commit: Commit) -> None: ...


class Term(Protocol):
    """The time from one assignment of partitions to the next."""

    source: Source
    owned: Sequence[int]
    claims: Claims  # kept up to date while `watch` runs
    # Partitions that have saved state but no longer exist, for this worker to wind up.
    orphans: Sequence[int]

    def lease(self, partition: int) -> AbstractAsyncContextManager[Lease]: ...

    def start(self, partition: int, offset: int) -> None:
        """Include the partition in polls from now on."""

    async def poll(self) -> Mapping[int, Fetched]:
        """News of the started partitions. Returns within a second even if there is none."""

    async def watch(self) -> None:
        """Return when the partitions are to be handed over. Raise if the bus has gone away."""


class Bus(Protocol):
    def term(self) -> AbstractAsyncContextManager[Term]:
        """Wait for an assignment. After a term that failed, it is a freshly confirmed one."""

    async def aclose(self) -> None: ...
