"""Opens and closes aiokafka's clients, and puts a deadline on everything that they do.

With the broker away they retry for ever, even while they stop. Abandoning one takes private
attributes, which is why aiokafka is pinned to a minor version.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.conn import collect_hosts, create_conn

from monitor.errors import InputError, MonitorError
from monitor.service.bus import BusError
from monitor.settings.kafka import KafkaSettings

STOP_SECONDS = 3.0
BATCH_BYTES = 950_000  # a broker takes 1 MiB by default


class Clients:
    def __init__(self, settings: KafkaSettings) -> None:
        """Reads the secrets and certificates, so a bad file is an `InputError` here and now."""
        self.settings = settings
        self.security: dict[str, Any] = {
            "security_protocol": settings.security_protocol,
            "ssl_context": _tls(settings) if settings.uses_tls else None,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": _password(settings),
        }

    async def options(self) -> dict[str, Any]:
        """For a client that is about to start."""
        async with self.doing("connect"):
            server = await self._answering()
        return self.security | {
            "bootstrap_servers": server or self.settings.bootstrap_servers,
            "client_id": "monitor",
            "request_timeout_ms": round(1000 * self.settings.timeout_seconds),
        }

    async def _answering(self) -> str | None:
        """The first of several bootstrap servers to answer.

        aiokafka tries them one by one, so one that is hung or switched off uses up the deadline.
        """

        async def greet(server: str) -> str:
            ((host, port, _),) = collect_hosts(server)
            (await create_conn(host, port, **self.security)).close()
            return server

        servers = self.settings.bootstrap_servers.split(",")
        greetings = [asyncio.create_task(greet(server)) for server in servers if len(servers) > 1]
        try:
            for greeting in asyncio.as_completed(greetings):
                with suppress(OSError, errors.KafkaError):
                    return await greeting
            return None
        finally:
            for task in greetings:
                task.cancel()
            await asyncio.gather(*greetings, return_exceptions=True)

    @asynccontextmanager
    async def doing(self, what: str, extra_seconds: float = 0) -> AsyncIterator[None]:
        """Whatever goes wrong inside, or takes too long, becomes a `BusError`."""
        seconds = self.settings.timeout_seconds + extra_seconds
        try:
            async with asyncio.timeout(seconds):
                yield
        except MonitorError:
            raise
        except TimeoutError as error:
            raise BusError(f"could not {what}: no answer from Kafka in {seconds:g} s") from error
        except Exception as error:  # aiokafka also reports failures by asserting
            raise BusError(f"could not {what}: {explain(error)}") from error

    @asynccontextmanager
    async def consumer(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        defaults = {
            "isolation_level": "read_committed",
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
        }
        consumer = AIOKafkaConsumer(**await self.options() | defaults | options)

        async def abandon() -> None:
            for part in (consumer._coordinator, consumer._fetcher):
                _cancel_tasks(part)
            await consumer._client.close()

        try:
            async with self.doing("connect"):
                await consumer.start()
            yield consumer
        finally:
            await _stop(consumer.stop, abandon)

    @asynccontextmanager
    async def producer(self, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
        defaults = {"enable_idempotence": True, "max_batch_size": BATCH_BYTES}
        producer = AIOKafkaProducer(**await self.options() | defaults | options)

        async def abandon() -> None:
            _cancel_tasks(producer._sender)
            await producer.client.close()

        try:
            async with self.doing("start a producer"):
                await producer.start()
            yield producer
        finally:
            await _stop(producer.stop, abandon)


def explain(error: BaseException) -> str:
    if isinstance(error, errors.ProducerFenced | errors.InvalidProducerEpoch):
        return "another worker has taken the partition over"
    if isinstance(error, errors.BrokerResponseError):
        return " ".join(
            [f"{type(error).__name__}:", error.description or "", *map(str, error.args)]
        )
    if isinstance(error, errors.KafkaConnectionError):
        return "no connection to the broker"
    return str(error) or type(error).__name__


async def _stop(
    stop: Callable[[], Awaitable[None]], abandon: Callable[[], Awaitable[None]]
) -> None:
    # In a task of its own, because `stop` swallows the cancellation that a deadline relies on.
    stopping = asyncio.ensure_future(stop())
    try:
        await asyncio.wait([stopping], timeout=STOP_SECONDS)
    finally:
        if not stopping.done() or stopping.cancelled() or stopping.exception():
            stopping.cancel()
            await abandon()


def _cancel_tasks(part: object) -> None:
    for value in getattr(part, "__dict__", {}).values():
        if isinstance(value, asyncio.Task):
            value.cancel()


def _password(settings: KafkaSettings) -> str | None:
    if file := settings.sasl_password_file:
        try:
            return file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise InputError(f"sasl_password_file {file}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"sasl_password_file {file} is not UTF-8 text") from None
    return None if settings.sasl_password is None else settings.sasl_password.get_secret_value()


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_ca_file)
    except OSError as error:
        raise InputError(
            f"ssl_ca_file {settings.ssl_ca_file} must be a PEM file: {error}"
        ) from None
    if settings.ssl_cert_file:
        # Given no password at all, OpenSSL would wait for one at the terminal.
        secret = settings.ssl_key_password
        password = secret.get_secret_value() if secret else ""
        try:
            context.load_cert_chain(settings.ssl_cert_file, settings.ssl_key_file, password)
        except OSError as error:
            raise InputError(
                f"ssl_cert_file {settings.ssl_cert_file} and its key must be PEM files that match, "
                f"with ssl_key_password if the key is encrypted: {error}"
            ) from None
    return context
