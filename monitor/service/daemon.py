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
            hand_over = asyncio.Event()
            stopped = asyncio.create_task(stop.wait())
            successor = asyncio.create_task(_successor(setup, reload, status))
            for task in (stopped, successor):
                task.add_done_callback(lambda _, event=hand_over: event.set())  # type: ignore[misc]
            try:
                await worker.run(setup, hand_over)
                if successor.done():
                    setup = successor.result()
            finally:
                stopped.cancel()
                successor.cancel()
    log.info("stopped")


async def _successor(setup: Setup, reload: Reload | None, status: Status) -> Setup:
    """The next setup that is valid. Until there is one, the running one is not disturbed."""
    while reload:
        try:
            successor = await reload(setup)
        except MonitorError as error:
            status.reload_ok = False
            log.error("reload refused; nothing was changed", extra={"detail": str(error)})
        else:
            status.reload_ok = True
            log.info("reloaded", extra={"models": [route.name for route in successor.routes]})
            return successor
    return await asyncio.Future()
