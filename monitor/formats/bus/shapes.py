"""Messages that carry readings rather than samples. Each reader only finds what is where."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from monitor.formats.bus.fields import Refusal, a_list, a_name, a_time, an_object
from monitor.formats.words import is_good
from monitor.settings.messages import MessageSettings


class Group(NamedTuple):
    """Readings of one time."""

    units: tuple[str | None, ...]  # what the message offers as their unit, the likeliest first
    time: int
    values: dict[str, Any]  # by address; None where the quality is bad


Shape = Callable[[Any, str | None, MessageSettings], Iterator[Group]]


def telegraf(message: Any, key: str | None, settings: MessageSettings) -> Iterator[Group]:
    for each in _several(message, "metrics"):
        metric = an_object(each, "a metric")
        fields = dict(an_object(metric.get("fields"), "`fields`"))
        tags = an_object(metric.get("tags") or {}, "`tags`")
        name = a_name(metric.get("name"), "the metric's name")
        units = a_name(tags.get(settings.unit_tag), "the unit"), key, name
        quality = (
            fields.pop("Quality") if _is_verdict(fields.get("Quality")) else tags.get("Quality")
        )
        if list(fields) == ["value"]:
            address = a_name(_first(tags, "tag", "name", "topic", "id"), "the tag") or name
            fields = {address or "value": fields["value"]}
        if not _vouches(quality):
            # A bad OPC UA reading comes with no field of its own, only the node's id.
            fields = dict.fromkeys(fields or [str(tags.get("id", "")).rpartition("=")[2]])
        fields |= {
            tag: tags[tag] for tag in (settings.batch_tag, settings.phase_tag) if tag in tags
        }
        yield Group(units, a_time(metric.get("timestamp")), fields)


def kepware(message: Any, key: str | None, settings: MessageSettings) -> Iterator[Group]:
    body = an_object(message, "the message")
    group, last_stamp = None, None
    for each in a_list(body.get("values"), "`values`"):
        item = an_object(each, "an item of `values`")
        stamp = item.get("t") or body.get("timestamp")
        if group is None or stamp != last_stamp:
            if group:
                yield group
            group, last_stamp = Group((key,), a_time(stamp), {}), stamp
        group.values[_address(item.get("id"))] = item.get("v") if _vouches(item.get("q")) else None
    if group:
        yield group


def single(message: Any, key: str | None, settings: MessageSettings) -> Iterator[Group]:
    body = an_object(message, "the message")
    good = _vouches(body.get("quality")) and _status_is_good(body.get("status"))
    if good and "value" not in body:
        raise Refusal("wrong_shape", "the message has no `value`; is messages.shape right?")
    address = _first(body, "tag", "address", "name", "id")
    units = a_name(body.get("unit"), "the unit"), None if address in (None, key) else key
    time = a_time(_first(body, "timestamp_ms", "timestamp", "time"))
    yield Group(units, time, {_address(address or key): body["value"] if good else None})


def opcua(message: Any, key: str | None, settings: MessageSettings) -> Iterator[Group]:
    publisher = message.get("PublisherId") if isinstance(message, dict) else None
    for each in _several(message, "Messages"):
        frame = an_object(each, "a DataSetMessage")
        if frame.get("MessageType") in ("ua-keepalive", "ua-metadata", "ua-status"):
            continue
        writer = _first(frame, "DataSetWriterName", "DataSetWriterId")
        units = key, a_name(writer, "the writer"), a_name(publisher, "the publisher")
        sound = _status_is_good(frame.get("Status"), uncertain=True)
        by_stamp: dict[str | None, dict[str, Any]] = {}
        for address, field in an_object(frame.get("Payload"), "`Payload`").items():
            stamp, value = None, field
            if isinstance(field, dict):
                stamp = _first(field, "SourceTimestamp", "ServerTimestamp")
                value = field.get("Value", field.get("Body"))
                value = value.get("Body", value.get("Value")) if isinstance(value, dict) else value
                value = value if _status_is_good(_first(field, "StatusCode", "Status")) else None
            values = by_stamp.setdefault(stamp if isinstance(stamp, str) else None, {})
            values[address] = value if sound else None
        for stamp, values in by_stamp.items():
            yield Group(units, _source_time(stamp, frame.get("Timestamp")), values)


SHAPES: dict[str, Shape] = {
    "telegraf": telegraf,
    "kepware": kepware,
    "single": single,
    "opcua": opcua,
}


def _several(message: Any, wrapper: str) -> list[Any]:
    """The items of a message that holds one, a list of them, or that list under a name."""
    if isinstance(message, dict) and wrapper in message:
        message = message[wrapper]
    return message if isinstance(message, list) else [message]


def _first(body: dict[str, Any], *names: str) -> Any:
    for name in names:
        if (value := body.get(name)) is not None:
            return value
    return None


def _address(value: object) -> str:
    address = value if isinstance(value, str) else a_name(value, "the tag's address")
    if not address:
        raise Refusal("wrong_shape", "a reading has no address")
    return address


def _is_verdict(quality: object) -> bool:
    """A number called Quality is more likely a reading."""
    return isinstance(quality, str | bool)


def _vouches(quality: object) -> bool:
    """No quality at all, `true`, 1, a good OPC DA code, or words to that effect."""
    if quality is None or quality is True:
        return True
    if isinstance(quality, str):
        return (
            _vouches(int(quality)) if quality.isdecimal() and len(quality) < 9 else is_good(quality)
        )
    return isinstance(quality, int | float) and (quality == 1 or 128 <= quality < 256)


def _status_is_good(status: object, uncertain: bool = False) -> bool:
    """The top two bits of an OPC UA status code are 00 for good and 01 for uncertain."""
    if isinstance(status, dict):
        status = _first(status, "Code", "Symbol")
    if isinstance(status, str):
        return is_good(status)
    limit = 1 << 31 if uncertain else 1 << 30
    return status is None or (isinstance(status, int) and 0 <= status < limit)


def _source_time(stamp: str | None, of_frame: object) -> int:
    """A server that has no time for a reading gives the year 1601."""
    with suppress(Refusal):
        return a_time(stamp)
    return a_time(stamp if of_frame is None else of_frame)
