"""Grafana's panels, in grey but for alarms. Widths are in its grid of 24 columns."""

PROMETHEUS = {"type": "prometheus", "uid": "monitor-prometheus"}

CALM, AMBER, RED, VIOLET = "#8b97a3", "#e09000", "#d12b2b", "#8a5cd0"

Names = dict[int, tuple[str, str]]  # the text and colour of each value


def dashboard(uid: str, title: str, panels: list[dict], variables=(), links=()) -> dict:
    """Panels flow from left to right, and are numbered from 1."""
    x = y = tallest = 0
    placed = []
    for number, panel in enumerate(panels, start=1):
        size = panel["gridPos"]
        if x + size["w"] > 24:
            x, y, tallest = 0, y + tallest, 0
        placed.append({"id": number, **panel, "gridPos": {"x": x, "y": y, **size}})
        x, tallest = x + size["w"], max(tallest, size["h"])
    return {
        "uid": uid,
        "title": title,
        "tags": ["monitor"],
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-1h", "to": "now"},
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["monitor"], "keepTime": True}, *links],
        "templating": {"list": list(variables)},
        "panels": placed,
    }


def variable(name: str, selector: str, label: str, *, hidden: bool = False) -> dict:
    return {
        "name": name,
        "type": "query",
        "datasource": PROMETHEUS,
        "query": f"label_values({selector}, {label})",
        "refresh": 2,  # whenever the time range moves
        "sort": 1,
        "hide": 2 if hidden else 0,
        "skipUrlSync": hidden,
    }


def stat(title: str, query: str, *, alarm: str = CALM, names: Names | None = None, **field) -> dict:
    """One present value, which takes the colour `alarm` from 1 upwards."""
    steps = [{"color": CALM, "value": None}, {"color": alarm, "value": 1}]
    field |= {"thresholds": {"mode": "absolute", "steps": steps}, "mappings": _mappings(names)}
    return _panel("stat", title, {"": query}, field, (4, 4), instant=True) | {
        "options": {"graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}}
    }


def chart(
    title: str, queries: dict[str, str], *, width: int = 12, log: bool = False, **field
) -> dict:
    """Lines by legend. Limits, bounds and intervals are dashed, and readings are dots."""
    field |= {
        "color": {"mode": "shades", "fixedColor": CALM},
        "custom": {"scaleDistribution": {"type": "log", "log": 10} if log else {"type": "linear"}},
    }
    panel = _panel("timeseries", title, queries, field, (width, 8))
    panel["fieldConfig"]["overrides"] = [
        _override("byRegexp", "/(limit|low|high)$/", "custom.lineStyle", {"fill": "dash"}),
        _override("byRegexp", "/reading$/", "custom.drawStyle", "points"),
    ]
    return panel | {"options": {"tooltip": {"mode": "multi"}}}


def timeline(title: str, queries: dict[str, str], names: Names) -> dict:
    field = {"color": {"mode": "fixed", "fixedColor": CALM}, "mappings": _mappings(names)}
    return _panel("state-timeline", title, queries, field, (24, 5)) | {
        "options": {"showValue": "auto", "legend": {"showLegend": False}}
    }


def table(title: str, query: str, value: str, *, width: int = 12, links=(), **field) -> dict:
    """A row for each series, largest first. `links` are offered on the unit's name."""
    panel = _panel("table", title, {"": query}, field, (width, 9), instant=True)
    panel["targets"][0]["format"] = "table"
    panel["fieldConfig"]["overrides"] = [_override("byName", "unit", "links", list(links))]
    tidy = {"excludeByName": {"Time": True}, "renameByName": {"Value": value}}
    return panel | {
        "transformations": [{"id": "organize", "options": tidy}],
        "options": {"sortBy": [{"displayName": value, "desc": True}]},
    }


def text(title: str, markdown: str) -> dict:
    return {
        "type": "text",
        "title": title,
        "gridPos": {"w": 12, "h": 10},
        "options": {"mode": "markdown", "content": markdown},
    }


def _panel(
    kind: str, title: str, queries: dict[str, str], field: dict, size, *, instant: bool = False
) -> dict:
    return {
        "type": kind,
        "title": title,
        "gridPos": {"w": size[0], "h": size[1]},
        "datasource": PROMETHEUS,
        "targets": [
            {
                "refId": chr(ord("A") + number),
                "expr": query,
                "legendFormat": legend,
                "instant": instant,
                "range": not instant,
            }
            for number, (legend, query) in enumerate(queries.items())
        ],
        "fieldConfig": {"defaults": field, "overrides": []},
    }


def _mappings(names: Names | None) -> list[dict]:
    options = {
        str(value): {"text": name, "color": colour}
        for value, (name, colour) in (names or {}).items()
    }
    return [{"type": "value", "options": options}] if options else []


def _override(matcher: str, match: str, name: str, value) -> dict:
    return {
        "matcher": {"id": matcher, "options": match},
        "properties": [{"id": name, "value": value}],
    }
