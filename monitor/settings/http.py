"""The `[http]` section: where the metrics, health checks and status page are served."""

from pydantic import Field

from monitor.settings.section import SettingsSection


class HttpSettings(SettingsSection):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=9464, ge=0, le=65535)  # 0 picks a free one
