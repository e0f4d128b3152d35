"""The worker and its HTTP server together, on either bus."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from monitor.errors import MonitorError
from monitor.service.http import serve_http
from monitor.service.status import Status
from monitor.service.worker import Setup, Worker

log = logging.getLogger(__name__)

# Waits until a reload is asked for, and gives what is to replace the running setup.
Reload = Callable[[Setup], Awaitable[Setup]]


async def serve(
    setup: Setup,
    stop: asyncio.Event,
    *,
    reload: Reload | None = None,
    listening: Callable[[int], object] | None = None,
) -> None:
    """Run until `stop` is set. `listening` is told the HTTP port."""
    status = Status()
    worker = Worker(status)
    async with serve_http(setup.settings.http, status) as port:
        log.info("serving HTTP", extra={"host": setup.settings.http.host, "port": port})
        if listening:
            listening(port)
        while not stop.is_set():
            setup = await _run(worker, setup, stop, _successor(setup, reload, status))
    log.info("stopped")


async def _run(
    worker: Worker, setup: Setup, stop: asyncio.Event, replacement: Awaitable[Setup]
) -> Setup:
    """Work until told to stop or until there is a replacement. Gives the setup to go on with."""
    hand_over = asyncio.Event()
    stopped, successor = asyncio.ensure_future(stop.wait()), asyncio.ensure_future(replacement)
    stopped.add_done_callback(lambda _: hand_over.set())
    successor.add_done_callback(lambda _: hand_over.set())
    try:
        await worker.run(setup, hand_over)
        return successor.result() if successor.done() else setup
    finally:
        stopped.cancel()
        successor.cancel()


async def _successor(setup: Setup, reload: Reload | None, status: Status) -> Setup:
    """The next setup that is valid. Until there is one, the running one is not disturbed."""
    while reload:
        try:
            successor = await reload(setup)
        except Exception as error:  # not even a bug in loading may stop a working daemon
            status.reload_ok = False
            log.error(
                "reload refused; nothing was changed",
                extra={"detail": str(error)},
                exc_info=not isinstance(error, MonitorError),
            )
        else:
            status.reload_ok = True
            log.info("reloaded", extra={"models": [route.name for route in successor.routes]})
            return successor
    return await asyncio.Future()
