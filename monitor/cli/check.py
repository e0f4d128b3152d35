"""`monitor check`."""

import asyncio
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from monitor.errors import InputError, MonitorError
from monitor.formats.messages import Decoder
from monitor.formats.model_file import load_routes
from monitor.report.terminal import show
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.inspection import Finding, inspect_broker
from monitor.settings.daemon import Settings, load_settings, require_models
from monitor.summary import Section
from monitor.times import duration


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE", help="the settings")


def run(args: Namespace) -> None:
    """Every problem is listed, not only the first. One in a file makes the exit status 2."""
    settings = load_settings(args.config)
    local = [Finding("settings", True, str(args.config)), *_models(settings)]
    decoder, remote = None, []
    if all(finding.ok for finding in local):
        try:
            require_models(settings, args.config)
            decoder = Decoder(settings.messages, load_routes(settings.models))
        except InputError as error:
            local.append(Finding("models", False, str(error)))
    try:
        remote = asyncio.run(_broker(Clients(settings.kafka), decoder))
    except InputError as error:
        local.append(Finding("credentials", False, str(error)))
    findings = local + remote
    rows = tuple(("ok" if f.ok else "PROBLEM", f.subject, f.detail) for f in findings)
    show([Section("Set-up", rows)])
    if problems := [finding for finding in findings if not finding.ok]:
        failure = InputError if problems[0] in local else MonitorError
        more = f" (and {len(problems) - 1} more above)" if problems[1:] else ""
        raise failure(f"{problems[0].subject}: {problems[0].detail}{more}")


def _models(settings: Settings) -> Iterator[Finding]:
    for entry in settings.models:
        try:
            (route,) = load_routes([entry])
        except InputError as error:
            yield Finding(f"model {entry.file.stem}", False, str(error))
            continue
        kind = "batch" if route.fitted.is_batch else "continuous"
        period = f"every {duration(route.period)}" if route.period else "at any period"
        detail = f"{kind}, {len(route.model.tags)} tags {period}, for {', '.join(entry.units)}"
        yield Finding(f"model {route.name}", True, detail)


async def _broker(clients: Clients, decoder: Decoder | None) -> list[Finding]:
    return [finding async for finding in inspect_broker(clients, decoder)]
