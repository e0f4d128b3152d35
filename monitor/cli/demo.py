"""Run the worker on a simulated plant, with no broker."""

import argparse
import asyncio
import signal
from functools import partial

from monitor.demo.show import PACE, perform
from monitor.demo.story import fit_routes
from monitor.engine.routes import Routes
from monitor.errors import InputError
from monitor.report.terminal import say
from monitor.service.runtime import tune
from monitor.settings.http import HttpSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds",
        type=float,
        default=120,
        metavar="N",
        help="how long the plant runs; inf for no end (default: %(default)s)",
    )
    parser.add_argument(
        "--port",
        type=int,
        default=HttpSettings().port,
        metavar="N",
        help="for the status page, on 127.0.0.1; 0 takes any free one (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    if not args.seconds > 0:
        raise InputError("--seconds must be above 0")
    if not 0 <= args.port <= 65535:
        raise InputError("--port must be from 0 to 65535")
    tune()
    say("Fitting a continuous and a batch model on the simulated plant's normal running ...")
    routes = fit_routes()
    until = f"for {args.seconds:g} s or " if args.seconds < float("inf") else ""
    say(f"Running {until}until Ctrl-C. A minute in the plant takes {PACE:g} s.")
    asyncio.run(_run_for(args.seconds, routes, args.port))


async def _run_for(seconds: float, routes: Routes, port: int) -> None:
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    loop.call_later(seconds, stop.set)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    await perform(routes, port, stop, partial(print, flush=True))
