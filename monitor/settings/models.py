"""The `[[models]]` sections: which model watches which units."""

from pathlib import Path

from pydantic import Field

from monitor.settings.section import SettingsSection


class ModelSettings(SettingsSection):
    file: Path
    units: tuple[str, ...] = Field(default=("*",), min_length=1)
    exclude: tuple[str, ...] = ()
    running: str | None = None  # such as "FEED > 10"; by default, the condition given to `fit`
    on_delay: int | None = Field(default=None, ge=1)  # by default, the model's own
    off_delay: int = Field(default=10, ge=1)
