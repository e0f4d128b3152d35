"""`monitor run`."""

import argparse
import asyncio
import signal
from pathlib import Path

from monitor.errors import InputError
from monitor.formats.messages import Decoder
from monitor.formats.model_file import load_routes
from monitor.service.bus import BusError, LoginError
from monitor.service.daemon import serve
from monitor.service.kafka.bus import KafkaBus
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.cluster import connect
from monitor.service.kafka.topics import find_samples
from monitor.service.logs import configure_logs
from monitor.service.runtime import tune
from monitor.service.worker import Setup
from monitor.settings.daemon import load_settings, require_models


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE", help="the settings")
    parser.epilog = "SIGHUP reloads the settings and the models. SIGTERM and Ctrl-C stop cleanly."


def run(args: argparse.Namespace) -> None:
    tune()
    asyncio.run(_run(args.config))


async def _run(config: Path) -> None:
    stop, hangup = asyncio.Event(), asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    loop.add_signal_handler(signal.SIGINT, stop.set)
    loop.add_signal_handler(signal.SIGHUP, hangup.set)

    async def reload(old: Setup) -> Setup:
        await hangup.wait()
        hangup.clear()
        new, clients = await asyncio.to_thread(_load, config)
        if new.settings.http != old.settings.http:
            raise InputError(f"{config}: a change to [http] takes a restart")
        try:
            async with connect(clients) as cluster:
                await find_samples(cluster, auto_create=False)
        except BusError as error:
            # An outage is no reason to refuse new models; a broker or topic never reached is.
            if isinstance(error, LoginError) or new.settings.kafka != old.settings.kafka:
                raise
        configure_logs(new.settings.log)
        return new

    setup, _ = _load(config)
    configure_logs(setup.settings.log)
    await serve(setup, stop, reload=reload)


def _load(config: Path) -> tuple[Setup, Clients]:
    settings = load_settings(config)
    require_models(settings, config)
    clients = Clients(settings.kafka)
    routes = load_routes(settings.models)
    Decoder(settings.messages, routes)  # refuses settings that do not suit the models
    return Setup(settings, routes, KafkaBus(clients)), clients
