"""One partition at work: records in, commits out. It does no I/O, and is told the time."""

import logging
from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from monitor.engine.engine import Engine
from monitor.engine.result import Result
from monitor.engine.routes import Routes
from monitor.events import Event
from monitor.formats.messages import Decoded, Decoder
from monitor.scoring import Reason, Verdict
from monitor.service.bus import Commit, Fetched, Record, Saved, Source
from monitor.service.claims import Claimant, Claims
from monitor.service.ledger import Ledger
from monitor.service.outbox import Outbox
from monitor.service.status import Status
from monitor.settings.daemon import Settings

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.25  # the longest that scores and dead letters wait; events never wait
REVIEW_SECONDS = 1.0
OUTBOX_BYTES = 8 << 20
# Checkpoints are spaced by their size, so that state costs little however many units there are.
CHECKPOINT_SECONDS = (1.0, 30.0)
CHECKPOINT_BYTES_PER_SECOND = 250_000

_SPLIT = "so it is not scored: key all of its messages by its name"
_ADVICE = {
    Reason.duplicate: "samples repeat a time that their unit has had; they are not scored again",
    Reason.late: "samples are older than their unit's latest, and are not scored",
    Reason.time_jump: "a sample is dated far ahead of its unit, and is not scored",
    Reason.too_many_units: "new units are refused: add partitions or raise units_per_partition",
}


class Partition:
    def __init__(
        self, number: int, settings: Settings, routes: Routes, source: Source, status: Status
    ) -> None:
        self.number = number
        self.engine = Engine(routes, settings.limits.units_per_partition)
        self._source = source
        self._decoder = Decoder(settings.messages, routes, shared=source.partitions > 1)
        self._scores = settings.kafka.scores_topic is not None
        self._status = status
        self._outbox = Outbox()
        self._claimant: Claimant | None = None
        # Set by whatever reading the same records again would not reproduce.
        self._must_checkpoint = True
        self._checkpoint_at = self._flush_at = self._review_at = 0.0

    def restore(self, saved: Saved, now: float) -> None:
        """The slow part of taking over. It touches nothing shared, so a thread may run it."""
        self._ledger = Ledger(saved, self._source)
        state = saved.state if self._ledger.whole else {}
        self.position = self._checkpointed = self._ledger.start
        self._decoder.restore(_under("assembly/", state), now)
        # The events of restoring and replaying; None once the replay is over.
        self._held: list[Event] | None = self.engine.restore(_under("engine/", state), now)

    def begin(self, claims: Claims) -> None:
        for incident in self._ledger.incidents:
            self._report(incident.name, incident.detail)
        if self._source.partitions > 1:
            self._claimant = Claimant(self.number, claims, self.engine)
            self._review(caught_up=False)
        self._advance(self.position)

    @property
    def replaying(self) -> bool:
        return self._held is not None

    @property
    def full(self) -> bool:
        return self._outbox.size >= OUTBOX_BYTES

    def consume(self, fetched: Fetched, now: float) -> None:
        records = fetched.records
        if self.replaying:
            cut = bisect_left(records, self._ledger.published_to, key=lambda record: record.offset)
            self._read(records[:cut], now)
            self._advance(min(fetched.position, self._ledger.published_to))
            records = records[cut:]
        self._read(records, now)
        self._advance(fetched.position)
        if self.replaying or now < self._review_at <= now + REVIEW_SECONDS:
            return
        self._review_at = now + REVIEW_SECONDS
        # Behind a backlog, a unit that seems quiet or gone has only not been read yet.
        caught_up = fetched.lag == 0
        if caught_up and (closed := self._decoder.idle(fetched.at)).blocks:
            self._score(closed, now)
            self._must_checkpoint = True
        self._review(caught_up=caught_up)

    def due(self, clock: float) -> bool:
        """Whether to commit now. `clock` is monotonic."""
        if self.replaying:
            return False
        waiting = self._outbox.size > 0 and clock >= self._flush_at
        return bool(self._outbox.events) or self.full or waiting or self._checkpoint_due(clock)

    def take(self, clock: float, *, last: bool = False) -> tuple[Commit, list[Event]]:
        """The next commit, and the events in it. If it fails, this object must be dropped."""
        outbox, self._outbox = self._outbox, Outbox()
        self._flush_at = clock + FLUSH_SECONDS
        if checkpoint := last or self._checkpoint_due(clock):
            changes = self.engine.changes() | self._decoder.changes()
            state = self._ledger.checkpoint(self.position, changes)
            shortest, longest = CHECKPOINT_SECONDS
            size = sum(len(value) for value in state.values() if value)
            self._checkpoint_at = clock + min(
                shortest + size / CHECKPOINT_BYTES_PER_SECOND, longest
            )
            self._checkpointed, self._must_checkpoint = self.position, False
        else:
            state = self._ledger.journal(self.position, outbox.events)
        outbox.add("state", ((key.encode(), value) for key, value in state.items()))
        return Commit(outbox.messages, self.position if checkpoint else None), outbox.events

    def _checkpoint_due(self, clock: float) -> bool:
        advanced = self.position > self._checkpointed
        return self._must_checkpoint or (advanced and clock >= self._checkpoint_at)

    def _advance(self, position: int) -> None:
        self.position = position
        if self._held is None or position < self._ledger.published_to:
            return
        # Under changed settings an alarm may have outlasted its published clear. It would then
        # hide the unit's next fault, so the unit starts afresh.
        if cleared := self._ledger.cleared():
            raised = (a for part in self.engine.overview() for unit in part.alarms for a in unit)
            self._held += self.engine.release({a.unit for a in raised if a.id in cleared})
        self._outbox.add_events(self._ledger.reconcile(self._held))
        self._held = None

    def _read(self, records: Sequence[Record], now: float) -> None:
        if not records:
            return
        decoded = self._decoder.decode(records, now)
        self._score(decoded, now)
        if self.replaying:
            return
        examples = {}
        for rejection in decoded.rejected:
            self._outbox.add_dead_letter(self.number, records[rejection.index], rejection)
            self._status.rejected[rejection.reason] += 1
            examples[rejection.reason] = rejection
        for reason, example in examples.items():
            place = {"partition": self.number, "offset": records[example.index].offset}
            facts = {"reason": reason, "detail": example.detail, **place}
            log.warning("messages went to the dead-letter topic", extra=facts)

    def _score(self, decoded: Decoded, now: float) -> None:
        for unit in decoded.partial:
            self._report("unit_split", f"{unit} brings only part of its tags here, {_SPLIT}")
        for route, samples in decoded.blocks:
            if self._claimant:
                result = self.engine.process(route, self._claimant.mask(samples), now)
                self._claimant.note(samples)
            else:
                result = self.engine.process(route, samples, now)
            if self._held is not None:
                self._held += result.events
                continue
            self._outbox.add_events(result.events)
            if self._scores:
                self._outbox.add_scores(result)
            self._count(result)

    def _count(self, result: Result) -> None:
        for verdict, count in enumerate(np.bincount(result.verdict).tolist()):
            if count:
                self._status.samples[Verdict(verdict).name] += count
        for code, count in enumerate(np.bincount(result.reason).tolist()):
            if count and (reason := Reason(code)) != Reason.none:
                self._status.unscored[reason.name] += count
                if reason in _ADVICE:
                    unit = result.samples.units[np.argmax(result.reason == code)]
                    log.warning(_ADVICE[reason], extra={"unit": unit, "samples": count})

    def _review(self, *, caught_up: bool) -> None:
        if self._claimant is None:
            return
        split = self._claimant.split
        review = self._claimant.review()
        self._must_checkpoint |= self._claimant.split != split
        for unit, other in review.newly_split.items():
            self._report("unit_split", f"{unit} is also on partition {other}, {_SPLIT}")
        for unit in split - self._claimant.split - review.moved.keys():
            log.info("a unit is on one partition again", extra={"unit": unit})
        if caught_up and review.moved:
            for unit, other in review.moved.items():
                self._report("unit_moved", f"{unit} has moved to partition {other}")
            self._outbox.add_events(self.engine.release(review.moved))
            self._decoder.release(review.moved)
            self._claimant.withdraw(review.moved)
            self._must_checkpoint = True
        self._outbox.add("units", self._claimant.changes())

    def _report(self, incident: str, detail: str) -> None:
        self._status.incidents[incident] += 1
        facts = {"reason": incident, "detail": detail, "partition": self.number}
        log.warning("incident", extra=facts)


def _under(prefix: str, state: Mapping[str, bytes]) -> dict[str, bytes]:
    return {key: value for key, value in state.items() if key.startswith(prefix)}
