"""Templates, and the files that every page and report needs."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.engine.findings import telling_digits
from monitor.report import words
from monitor.report.condition import Condition

ASSETS = {
    "style.css": "text/css",
    "figures.js": "text/javascript",
    "live.js": "text/javascript",
    "plotly.min.js": "text/javascript",
}


@dataclass(frozen=True)
class Frame:
    """What every live page says of its worker."""

    time: int
    problem: str | None  # why it is not ready
    behind: float  # seconds, on its slowest partition
    owned: int
    partitions: int
    reload_ok: bool


@cache
def asset(name: str) -> str:
    folder = "plotly", "package_data"
    package, inside = folder if name == "plotly.min.js" else ("monitor.report", "static")
    return (files(package) / inside / name).read_text(encoding="utf-8")


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)


def _link(path: str, **query: object) -> str:
    """Relative, so that the pages also work below a proxy's prefix."""
    given = urlencode({name: value for name, value in query.items() if value})
    return f"./{path}?{given}" if given else f"./{path}"


_TEMPLATES = Environment(
    loader=PackageLoader("monitor.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(asset=asset, link=_link, Condition=Condition)
_TEMPLATES.filters.update(
    telling_digits=telling_digits,
    json=lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
    number=words.number,
    percent=words.percent,
    chance=words.chance,
    moment=words.moment,
    span=words.span,
    statistic=words.statistic,
)
