"""The `[messages]` section: what the samples topic carries."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from monitor.errors import InputError
from monitor.samples import MAX_NAME
from monitor.settings.section import SettingsSection
from monitor.times import parse_duration


def _microseconds(text: object) -> int:
    try:
        return parse_duration(str(text))
    except InputError as error:
        raise ValueError(str(error)) from None


def check_address(template: str) -> str:
    """Refuse a template that cannot split an address."""
    fields = re.findall(r"\{[^{}]*\}", template)
    if sorted(fields) not in (["{tag}"], ["{tag}", "{unit}"]) or re.search(r"[}*][{*]", template):
        raise ValueError(
            "an address has {tag} once and {unit} at most once, with text between them, "
            "as in 'site.*.{unit}.{tag}'"
        )
    return template


Duration = Annotated[int, BeforeValidator(_microseconds)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]


class Point(SettingsSection):
    """What one address stands for."""

    tag: Name
    unit: Name | None = None


class MessageSettings(SettingsSection):
    shape: Literal["native", "telegraf", "kepware", "single", "opcua"] = "native"
    max_bytes: int = Field(default=512 * 1024, ge=256)

    # The rest applies to every shape but the native one.
    addresses: tuple[str, ...] = ()  # templates such as "site.{unit}.{tag}"; the first match wins
    points: dict[str, Point] = Field(default_factory=dict)  # by address, ahead of the templates
    unit: Name | None = None  # for addresses that name none; by default the message says
    unit_tag: Name = "unit"  # which of a Telegraf metric's tags names the unit
    batch_tag: Name = "batch"
    phase_tag: Name = "phase"
    period: Annotated[Duration, Field(gt=0)] | None = None  # for models that have none
    max_age: Duration | None = None
    lateness: Duration | None = None
    max_units: int = Field(default=20_000, ge=1)  # being assembled, per partition

    @field_validator("addresses")
    @classmethod
    def _usable(cls, templates: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(check_address, templates))
