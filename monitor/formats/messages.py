"""Records of the samples topic, turned into blocks of samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from monitor.engine.routes import Route, Routes
from monitor.formats.bus.fields import REASONS, Record, Rejection
from monitor.formats.bus.native import NativeReader, encode_samples
from monitor.samples import Samples
from monitor.settings.messages import MessageSettings

__all__ = ["REASONS", "Decoded", "Decoder", "Record", "Rejection", "encode_samples"]


@dataclass(frozen=True)
class Decoded:
    blocks: list[tuple[Route, Samples]] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    # Units that have just been found to bring only part of their tags to this partition.
    partial: list[str] = field(default_factory=list)


class Decoder:
    """Reads one partition. No bytes in a record make it raise."""

    def __init__(self, settings: MessageSettings, routes: Routes) -> None:
        self._native = NativeReader(routes, settings.max_bytes)

    def decode(self, records: Sequence[Record], now: float) -> Decoded:
        return Decoded(*self._native.read(records))

    def idle(self, now: float) -> Decoded:
        return Decoded()

    def changes(self) -> dict[str, bytes | None]:
        return {}

    def restore(self, records: Mapping[str, bytes], now: float) -> None:
        return None

    def units(self) -> list[str]:
        return []
