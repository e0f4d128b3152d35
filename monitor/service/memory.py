"""A bus of one partition inside the process, for the demo. It keeps no record once it is read."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

from monitor.service.bus import Commit, Fetched, Saved, Source
from monitor.service.claims import Claims

POLL_SECONDS = 0.25


@dataclass(frozen=True)
class MemoryRecord:
    key: bytes | None
    value: bytes | None
    offset: int


class MemoryBus:
    """With one partition and one worker, it is its own term and its own lease."""

    def __init__(self) -> None:
        self.alarms: asyncio.Queue[bytes] = asyncio.Queue()
        self.summaries: asyncio.Queue[bytes] = asyncio.Queue()
        self.source = Source("memory", partitions=1)
        self.owned: Sequence[int] = (0,)
        self.orphans: Sequence[int] = ()
        self.claims = Claims(partitions=1)
        self._unread: list[MemoryRecord] = []
        self._end = 0
        self._state: dict[str, bytes] = {}
        self._arrived = asyncio.Event()
        self._started = False

    def publish(self, values: Iterable[bytes]) -> None:
        for value in values:
            self._unread.append(MemoryRecord(None, value, self._end))
            self._end += 1
        self._arrived.set()

    @asynccontextmanager
    async def term(self) -> AsyncIterator[Self]:
        self._started = False
        yield self

    @asynccontextmanager
    async def lease(self, partition: int) -> AsyncIterator[Self]:
        yield self

    async def load(self) -> Saved:
        return Saved(self._state, first=self._end - len(self._unread), end=self._end)

    def start(self, partition: int, offset: int) -> None:
        self._started = True
        self._arrived.set()

    async def poll(self) -> Mapping[int, Fetched]:
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._arrived.wait()
        self._arrived.clear()
        if not self._started:
            return {}
        records, self._unread = self._unread, []
        return {0: Fetched(records, self._end, lag=0, at=time.time())}

    async def commit(self, commit: Commit) -> None:
        for key, value, _ in commit.messages.get("state", ()):
            name = (key or b"").decode()
            if value is None:
                self._state.pop(name, None)
            else:
                self._state[name] = value
        for _, value, _ in commit.messages.get("alarms", ()):
            self.alarms.put_nowait(value or b"")
        for _, value, _ in commit.messages.get("summaries", ()):
            self.summaries.put_nowait(value or b"")

    async def watch(self) -> None:
        await asyncio.Future()

    async def aclose(self) -> None:
        """There is no group to leave."""
