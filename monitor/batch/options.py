"""What a user may choose when fitting a batch model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.errors import InputError

FORECASTS = ("calibrated", "isotropic")
ALIGNMENTS = ("auto", "warp", "none")
MAX_COMPONENTS = 20
MAX_QUALITIES = 50


@dataclass(frozen=True)
class BatchOptions:
    components: int | None = None  # None chooses by cross-validation
    forecast: str = "calibrated"
    align: str = "auto"
    indicator: str | None = None  # a tag that tells how far a batch has come
    exclude: tuple[str, ...] = ()
    false_alarm_rate: float = 0.05  # the share of good batches that may ever alarm
    # Final results, by quality and then by batch id.
    quality: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.components is not None and not 1 <= self.components <= MAX_COMPONENTS:
            raise InputError(f"--components {self.components}: give 1 to {MAX_COMPONENTS}")
        if not 0.001 <= self.false_alarm_rate <= 0.5:
            raise InputError(
                f"--false-alarm-rate {self.false_alarm_rate:g}: give a share of good batches "
                "from 0.1% to 50%, written like 0.05 or 5%"
            )
        if self.indicator and self.align == "none":
            raise InputError("--indicator aligns batches, so it cannot go with --align none")
        if len(self.quality) > MAX_QUALITIES:
            raise InputError(
                f"--quality: the table has {len(self.quality)} results for each batch; "
                f"keep {MAX_QUALITIES} columns at most"
            )
