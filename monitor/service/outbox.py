"""What a partition has to publish in its next commit."""

from collections.abc import Iterable, Sequence

import orjson

from monitor.engine.result import Result
from monitor.events import Alarm, Event
from monitor.formats.messages import Rejection
from monitor.formats.scores import score_messages
from monitor.service.bus import Message, Record, Stream

# A dead letter must fit in a record, however large the message was.
DEAD_KEY_BYTES = 4096
DEAD_VALUE_BYTES = 512 * 1024
DEAD_DETAIL_CHARACTERS = 1000


class Outbox:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.messages: dict[Stream, list[Message]] = {}
        self.size = 0  # bytes, roughly

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self.events.append(event)
            stream: Stream = "alarms" if isinstance(event, Alarm) else "summaries"
            self.add(stream, [(event.unit.encode(), _trimmed(orjson.dumps(event)))])

    def add_scores(self, result: Result) -> None:
        keys = map(str.encode, result.samples.units)
        self.add("scores", zip(keys, map(_trimmed, score_messages(result)), strict=True))

    def add_dead_letter(self, partition: int, record: Record, rejection: Rejection) -> None:
        """The message as it came, so that it can be sent again, and in headers why it is here."""
        key = record.key and record.key[:DEAD_KEY_BYTES]
        value = record.value and record.value[:DEAD_VALUE_BYTES]
        facts = {
            "reason": rejection.reason,
            "detail": rejection.detail[:DEAD_DETAIL_CHARACTERS],
            "partition": partition,
            "offset": record.offset,
        }
        if (key, value) != (record.key, record.value):
            facts["truncated"] = "true"
        headers = [(name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
        self.add("dead_letters", [(key, value)], headers)

    def add(
        self,
        stream: Stream,
        pairs: Iterable[tuple[bytes | None, bytes | None]],
        headers: Sequence[tuple[str, bytes]] = (),
    ) -> None:
        if messages := [(key, value, headers) for key, value in pairs]:
            self.messages.setdefault(stream, []).extend(messages)
            self.size += sum(len(value or b"") + 64 for _, value, _ in messages)


def _trimmed(dumped: bytes) -> bytes:
    """A copy. orjson's own keeps its whole buffer, which may be twenty times the message."""
    return bytes(memoryview(dumped))
