"""How far a partition has got, as records beside the engine's in the state topic.

Saving every unit's state with every alarm would make alarms slow, so there are two kinds of commit:

- A checkpoint saves all changed state, and the offset up to which that state has read.
- Between checkpoints, a commit saves a journal entry: the offset reached and the events published.

A new owner restores the checkpoint and reads on from its offset. Up to the journal's last offset it
is replaying: it publishes nothing, and then only what differs from the journal. Nothing differs
unless a model changed or samples were deleted in between.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from monitor.errors import MonitorError
from monitor.events import Alarm, Event
from monitor.service.bus import Saved, Source

FORMAT = 1
ENTRY_EVENTS = 100  # keeps an entry well below Kafka's limit on a record

Records = dict[str, bytes | None]  # None deletes one

_CHECKPOINT = "ledger/checkpoint"
_JOURNAL = "ledger/journal/"


@dataclass(frozen=True)
class Incident:
    name: str  # one of status.INCIDENTS
    detail: str


class Ledger:
    def __init__(self, saved: Saved, source: Source) -> None:
        self._source = source
        self._entries = 0
        self._published: list[dict[str, Any]] = []
        self._keys = set(saved.state)
        self._useless: list[str] = []
        self.incidents: list[Incident] = []
        self.start = self.published_to = saved.first

        # The count shows up a state topic that lost records, or was deleted under a worker.
        checkpoint = _checkpoint_in(saved)
        self.whole = checkpoint is not None and checkpoint["records"] == _count(self._keys)
        if checkpoint and self.whole:
            self._resume(checkpoint, saved)
            return
        self._useless = list(saved.state)
        # Starting from the oldest record would repeat every alarm that the group ever raised.
        if saved.first < (saved.group_offset or 0) <= saved.end:
            self.start = self.published_to = saved.group_offset or 0
        if saved.state or self.start > saved.first:
            self._report("state_lost", f"no whole state; units start afresh at offset {self.start}")

    def _resume(self, checkpoint: Mapping[str, Any], saved: Saved) -> None:
        reached = checkpoint["offset"]
        while record := saved.state.get(f"{_JOURNAL}{self._entries}"):
            entry = orjson.loads(record)
            reached = entry["offset"]
            self._published += entry["events"]
            self._entries += 1

        if outlived(saved, self._source) or reached > saved.end:
            self._report("topic_recreated", "the samples topic is a new one; reading all of it")
            return
        self.start = max(checkpoint["offset"], saved.first)
        self.published_to = max(reached, saved.first)
        if lost := self.start - checkpoint["offset"]:
            self._report("offset_expired", f"{lost} records were deleted before they were scored")
        if checkpoint["partitions"] < self._source.partitions:
            self._report(
                "partitions_added",
                f"the samples topic went from {checkpoint['partitions']} to "
                f"{self._source.partitions} partitions; units that move start afresh",
            )

    def cleared(self) -> set[str]:
        """The ids of the alarms that were cleared since the checkpoint."""
        return {event["id"] for event in self._published if event.get("state") == "cleared"}

    def reconcile(self, replayed: Sequence[Event]) -> list[Event]:
        """What to publish, given the events that restoring and replaying gave."""
        published, self._published = self._published, []
        seen = set(map(_identity, published))
        again = {_identity(vars(event)) for event in replayed}
        unconfirmed = [
            Alarm(**event | _WITHDRAWN)
            for event in published
            if event.get("state") == "raised"
            and (event["id"], "raised") not in again
            and (event["id"], "cleared") not in seen
        ]
        return [*unconfirmed, *(event for event in replayed if _identity(vars(event)) not in seen)]

    def journal(self, offset: int, events: Sequence[Event]) -> Records:
        records: Records = {}
        for start in range(0, max(len(events), 1), ENTRY_EVENTS):
            entry = {"offset": offset, "events": events[start : start + ENTRY_EVENTS]}
            records[f"{_JOURNAL}{self._entries}"] = orjson.dumps(entry)
            self._entries += 1
        return records

    def checkpoint(self, offset: int, changes: Records) -> Records:
        """The changes of state, with what makes a checkpoint of them."""
        journal = [f"{_JOURNAL}{index}" for index in range(self._entries)]
        records = dict.fromkeys(self._useless + journal) | changes
        self._entries, self._useless = 0, []
        self._keys -= records.keys()
        self._keys |= {key for key, value in records.items() if value is not None}
        checkpoint = {
            "format": FORMAT,
            "topic_id": self._source.id,
            "partitions": self._source.partitions,
            "offset": offset,
            "records": _count(self._keys),
        }
        return records | {_CHECKPOINT: orjson.dumps(checkpoint)}

    def _report(self, name: str, detail: str) -> None:
        self.incidents.append(Incident(name, detail))


_WITHDRAWN: dict[str, Any] = {
    "state": "cleared",
    "contributors": (),
    "message": "Withdrawn: the model or the samples changed while the monitor was down.",
}


def outlived(saved: Saved, source: Source) -> bool:
    """Whether the state was saved for an earlier samples topic."""
    checkpoint = _checkpoint_in(saved)
    return checkpoint is not None and checkpoint["topic_id"] != source.id


def _checkpoint_in(saved: Saved) -> dict[str, Any] | None:
    if _CHECKPOINT not in saved.state:
        return None
    checkpoint: dict[str, Any] = orjson.loads(saved.state[_CHECKPOINT])
    if checkpoint["format"] != FORMAT:
        raise MonitorError(
            f"the saved state has format {checkpoint['format']}, and this version reads format "
            f"{FORMAT}: upgrade monitor, or start afresh under another group"
        )
    return checkpoint


def _count(keys: set[str]) -> int:
    return sum(not key.startswith("ledger/") for key in keys)


def _identity(event: Mapping[str, Any]) -> tuple[str, ...]:
    """An alarm belongs to its model, but a batch ends only once, whichever model sees it end."""
    if "state" in event:
        return event["id"], event["state"]
    return event["unit"], event["batch"], event["start"]
