"""Records of the samples topic, turned into blocks of samples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from monitor.engine.routes import Route, Routes
from monitor.formats.bus.fields import REASONS, Record, Refusal, Rejection, key_text, parse
from monitor.formats.bus.gathering import PREFIX, Gathering
from monitor.formats.bus.native import NativeReader, encode_samples
from monitor.formats.bus.shapes import SHAPES
from monitor.samples import Samples
from monitor.settings.messages import MessageSettings

__all__ = ["REASONS", "Decoded", "Decoder", "Record", "Rejection", "encode_samples"]


@dataclass(frozen=True)
class Decoded:
    blocks: list[tuple[Route, Samples]] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)  # at most one for each record
    # Units just found to bring only part of their tags to this partition. Their samples come with
    # every reading missing, so that they go unscored.
    partial: list[str] = field(default_factory=list)


class Decoder:
    """Reads one partition. No bytes in a record make it raise.

    Native samples are understood under every shape. `shared` says that the topic has other
    partitions, to which some of a unit's tags might go. `now` is in seconds, on any steady clock,
    and matters only to `idle`.
    """

    def __init__(self, settings: MessageSettings, routes: Routes, shared: bool = False) -> None:
        self._settings = settings
        self._native = NativeReader(routes, settings.max_bytes)
        self._gathering = Gathering(settings, routes, shared) if settings.shape in SHAPES else None
        self._obsolete: list[str] = []

    def decode(self, records: Sequence[Record], now: float) -> Decoded:
        if self._gathering is None:
            return Decoded(*self._native.read(records))
        shape = SHAPES[self._settings.shape]
        native, rejected = [], []
        for index, record in enumerate(records):
            try:
                message = parse(record.value, self._settings.max_bytes)
                if isinstance(message, dict) and isinstance(message.get("values"), dict):
                    native.append(index)
                    continue
                key = key_text(record)
                self._gathering.add(shape(message, key, self._settings), key, now)
            except Refusal as refusal:
                rejected.append(refusal.of(index))
        blocks, partial = self._gathering.take()
        whole, refused = self._native.read([records[index] for index in native])
        rejected += [replace(each, index=native[each.index]) for each in refused]
        return Decoded(blocks + whole, sorted(rejected, key=lambda each: each.index), partial)

    def idle(self, now: float) -> Decoded:
        """Close the samples of quiet units. Call it only when no record is waiting to be read."""
        if self._gathering is None:
            return Decoded()
        self._gathering.idle(now)
        blocks, partial = self._gathering.take()
        return Decoded(blocks, [], partial)

    def changes(self) -> dict[str, bytes | None]:
        """The state records changed since the last call. None is a tombstone."""
        if self._gathering:
            return self._gathering.changes()
        obsolete, self._obsolete = self._obsolete, []
        return dict.fromkeys(obsolete)

    def restore(self, records: Mapping[str, bytes], now: float) -> None:
        """Carry on from saved state, under the same models or others."""
        ours = {key: raw for key, raw in records.items() if key.startswith(PREFIX)}
        if self._gathering:
            self._gathering.restore(ours, now)
        else:
            self._obsolete = list(ours)

    def units(self) -> list[str]:
        """The units that are being assembled."""
        return list(self._gathering.units) if self._gathering else []

    def release(self, units: Iterable[str]) -> None:
        """Forget units that now live on another partition."""
        if self._gathering:
            self._gathering.release(units)
