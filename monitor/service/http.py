"""The read-only HTTP server: probes, metrics and the status page.

A handler copies what it needs on the event loop, where the worker writes, and renders in a thread.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from monitor.errors import MonitorError
from monitor.service import metrics
from monitor.service.pages import Pages
from monitor.service.snapshot import Snapshot
from monitor.service.status import Status
from monitor.settings.http import HttpSettings


@asynccontextmanager
async def serve_http(settings: HttpSettings, status: Status) -> AsyncIterator[int]:
    """Serve until the block ends. Yields the port, which is chosen freely if the setting is 0."""
    app = web.Application()
    app.add_routes([*_probes(status), *Pages(status).routes()])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            raise MonitorError(
                f"cannot serve HTTP on {settings.host} port {settings.port}: {error.strerror}. "
                "Choose another port, or stop the program that uses this one"
            ) from error
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def _probes(status: Status) -> list[web.RouteDef]:
    scraping = asyncio.Lock()

    async def healthz(request: web.Request) -> web.Response:
        return _verdict(None if status.alive else "the worker has stopped making progress")

    async def readyz(request: web.Request) -> web.Response:
        return _verdict(status.not_ready)

    async def scrape(request: web.Request) -> web.Response:
        async with scraping:
            parts = await asyncio.to_thread(metrics.render_metrics, Snapshot.take(status))
        return web.Response(body=_streamed(parts), headers={"Content-Type": metrics.CONTENT_TYPE})

    return [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)]


async def _streamed(parts: list[bytes]) -> AsyncIterator[bytes]:
    for part in filter(None, parts):
        yield part


def _verdict(problem: str | None) -> web.Response:
    return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)
