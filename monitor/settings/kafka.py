"""The `[kafka]` section: the broker, the topics and the credentials."""

import re
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from monitor.settings.section import SettingsSection


def _name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,120}", name):
        raise ValueError("use 1 to 120 letters, digits, dots, hyphens and underscores")
    return name


Name = Annotated[str, AfterValidator(_name)]


@dataclass(frozen=True)
class Topics:
    samples: str
    alarms: str
    summaries: str
    dead_letters: str
    scores: str | None
    state: str
    units: str


class KafkaSettings(SettingsSection):
    bootstrap_servers: str = "127.0.0.1:9092"
    group: Name = "monitor"
    samples_topic: Name = "plant.samples"
    alarms_topic: Name = "plant.alarms"
    summaries_topic: Name | None = None
    dead_letter_topic: Name | None = None
    scores_topic: Name | None = None
    session_seconds: float = Field(default=10, ge=1, le=300)
    timeout_seconds: float = Field(default=30, ge=1, le=300)

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: Path | None = None
    ssl_ca_file: Path | None = None
    ssl_cert_file: Path | None = None
    ssl_key_file: Path | None = None
    ssl_key_password: SecretStr | None = None

    @property
    def prefix(self) -> str:
        """What the names of the group's own topics and transactions start with."""
        return f"{self.group}.{self.samples_topic}"

    @property
    def topics(self) -> Topics:
        return Topics(
            samples=self.samples_topic,
            alarms=self.alarms_topic,
            summaries=self.summaries_topic or f"{self.alarms_topic}.batches",
            dead_letters=self.dead_letter_topic or f"{self.prefix}.dead",
            scores=self.scores_topic,
            state=f"{self.prefix}.state",
            units=f"{self.prefix}.units",
        )

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _servers(cls, given: object) -> str:
        listed = given if isinstance(given, list) else str(given).split(",")
        servers = [str(server).strip() for server in listed]
        found = [re.fullmatch(r"(?:[\w.-]+|\[[\w:.]+\])(?::(\d{1,5}))?", s) for s in servers]
        if not found or not all(match and int(match[1] or 0) < 65536 for match in found):
            raise ValueError("write each broker as host:port, with commas between them")
        return ",".join(servers)

    @model_validator(mode="after")
    def _distinct_topics(self) -> Self:
        names = [name for name in astuple(self.topics) if name]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the topic {twice[0]} has two jobs; give each a topic of its own")
        return self

    @model_validator(mode="after")
    def _coherent_security(self) -> Self:
        """Credentials that the protocol would ignore must not pass for a secure connection."""
        passwords = sum(p is not None for p in (self.sasl_password, self.sasl_password_file))
        if self.uses_sasl and not (self.sasl_username and passwords == 1):
            raise ValueError(
                f"{self.security_protocol} needs sasl_username and one password: either "
                "sasl_password_file or the variable MONITOR_KAFKA__SASL_PASSWORD"
            )
        if not self.uses_sasl and (self.sasl_username or passwords):
            raise ValueError('SASL credentials need security_protocol = "SASL_SSL"')
        if not self.uses_tls and (self.ssl_ca_file or self.ssl_cert_file):
            raise ValueError('certificates need security_protocol = "SSL" or "SASL_SSL"')
        if self.ssl_key_file and not self.ssl_cert_file:
            raise ValueError("ssl_key_file needs ssl_cert_file")
        return self
