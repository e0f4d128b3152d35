"""The life of a batch on one unit: which batch a sample belongs to, and the samples so far."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.engine.clock import Clock
from monitor.engine.table import Records
from monitor.samples import Samples
from monitor.scoring import Reason

REMEMBERED_IDS = 128
BUFFER_FACTOR = 4  # a buffer holds this many times the longest training batch


@dataclass(eq=False)
class Batch:
    id: str
    start: int
    end: int  # the time of its latest sample
    unannounced: bool  # it may have begun before anyone listened
    first_alarm: str | None = None
    scored: int = 0
    buffer: bytearray = field(default_factory=bytearray)  # rows as `pack` makes them
    phases: list[str | None] = field(default_factory=list)  # one per row of the buffer
    saved_rows: int = 0
    final: Records | None = None  # the unit's memory at the end, until the summary is made

    @property
    def samples(self) -> int:
        return len(self.phases)

    def buffered(self, unit: str, tags: tuple[str, ...]) -> Samples:
        words = np.frombuffer(bytes(self.buffer), dtype="<i8").reshape(-1, 1 + len(tags))
        rows = len(words)
        values = words[:, 1:].view("<f8").copy()
        return Samples(tags, [unit] * rows, words[:, 0], values, [self.id] * rows, self.phases[:])


def pack(times: Ints, values: Floats) -> memoryview:
    """Buffer rows: the time, then each reading, as little-endian 8-byte words."""
    readings = np.ascontiguousarray(values, dtype="<f8").view("<i8")
    return np.column_stack([times, readings]).astype("<i8", copy=False).ravel().view(np.uint8).data


@dataclass
class Vessel:
    """A batch unit."""

    running: Batch | None = None
    finished: Batch | None = None  # the last one, kept only to be shown
    ended_ids: list[int] = field(default_factory=list)  # checksums, the latest last
    idle_seen: bool = False

    def place(self, batch: str | None, time: int, clock: Clock, horizon: int) -> Reason | None:
        """None if the sample starts a batch, else why it belongs to none, if it does not."""
        if batch is None:
            self.idle_seen = True
            return Reason.no_batch
        if self.running and batch == self.running.id:
            return Reason.none
        checksum = zlib.crc32(batch.encode())
        if checksum not in self.ended_ids:
            # Whatever its date: an export may list its batches in any order.
            return None
        if time <= clock.time:
            return Reason.duplicate if time == clock.time else Reason.late
        if not self.running and checksum == self.ended_ids[-1] and time - clock.time <= horizon:
            # Gateways go on sending the last id until the next batch is loaded.
            clock.time = time
            return Reason.batch_ended
        return None

    def begin(self, batch: str, time: int) -> None:
        self.running = Batch(batch, time, time, not (self.ended_ids or self.idle_seen))
        self.finished = None

    def finish(self) -> Batch:
        assert self.running
        batch, self.finished, self.running = self.running, self.running, None
        self.ended_ids = [*self.ended_ids, zlib.crc32(batch.id.encode())][-REMEMBERED_IDS:]
        return batch
