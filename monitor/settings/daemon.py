"""The whole settings file, and the `MONITOR_*` variables that override it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from monitor.errors import InputError
from monitor.settings.http import HttpSettings
from monitor.settings.kafka import KafkaSettings
from monitor.settings.messages import MessageSettings
from monitor.settings.models import ModelSettings
from monitor.settings.section import SettingsSection

S = TypeVar("S", bound=SettingsSection)


class LimitSettings(SettingsSection):
    units_per_partition: int = Field(default=20_000, ge=1)


class LogSettings(SettingsSection):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["auto", "json", "text"] = "auto"  # auto is text on a terminal


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MONITOR_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    kafka: KafkaSettings = KafkaSettings()
    http: HttpSettings = HttpSettings()
    messages: MessageSettings = MessageSettings()
    limits: LimitSettings = LimitSettings()
    log: LogSettings = LogSettings()
    models: tuple[ModelSettings, ...] = ()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(path: Path) -> Settings:
    """Read and validate the file. Paths in it are taken from its folder."""
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    # Checked here because the constructor would take some unknown names as its own options.
    if unknown := [key for key in given if key not in Settings.model_fields]:
        known = ", ".join(Settings.model_fields)
        raise InputError(f"{path}: {unknown[0]} is not a section; the sections are {known}")
    try:
        settings = Settings(**given)
    except ValidationError as error:
        problems = "; ".join(_explain(problem) for problem in error.errors())
        raise InputError(f"{path}, with any MONITOR_* variables: {problems}") from None
    except SettingsError as error:
        raise InputError(f"a MONITOR_* variable is wrong: {error}") from None
    return settings.model_copy(
        update={
            "kafka": _anchored(settings.kafka, path.parent),
            "models": tuple(_anchored(model, path.parent) for model in settings.models),
        }
    )


def require_models(settings: Settings, path: Path) -> None:
    """Only `replay` can do without."""
    if not settings.models:
        raise InputError(f'{path} names no model: add [[models]] with file = "NAME.model"')


def _anchored(section: S, folder: Path) -> S:
    paths = {key: folder / value for key, value in section if isinstance(value, Path)}
    return section.model_copy(update=paths)


def _explain(problem: Mapping[str, Any]) -> str:
    """Never with the value, which may be a secret."""
    place = problem["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a setting (docs/settings.md lists them)"
    if problem["type"] == "tuple_type":
        cure = "start each with [[models]]" if key == "models" else 'write it like ["a", "b"]'
        return f"{key} is a list: {cure}"
    return f"{key}: {problem['msg'].removeprefix('Value error, ')}"
