"""Asks the brokers about topics, and finds out why a connection fails."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.conn import collect_hosts, create_conn

from monitor.service.bus import BusError, LoginError
from monitor.service.kafka.clients import Clients, explain
from monitor.service.kafka.metadata import DescribeTopics, Topic, topics_in

REQUEST_MS = 10_000  # short enough to try another broker within the deadline


class Cluster:
    def __init__(self, clients: Clients, client: AIOKafkaClient) -> None:
        self.clients = clients
        self._client = client

    async def ask(self, request: object, what: str) -> Any:
        """The answer of the first broker that gives one, the controller first."""
        known = self._client.cluster
        brokers = sorted(known.brokers(), key=lambda broker: broker != known.controller)
        async with self.clients.doing(what):
            for broker in brokers:
                with suppress(errors.KafkaError):
                    return await self._client.send(broker.nodeId, request)
        addresses = ", ".join(f"{broker.host}:{broker.port}" for broker in brokers)
        raise BusError(
            f"could not {what}: no broker answers at its advertised address, {addresses}"
        )

    async def describe(
        self, names: Iterable[str], *, auto_create: bool = False
    ) -> dict[str, Topic]:
        request = DescribeTopics(list(names), auto_create=auto_create)
        return topics_in(await self.ask(request, "look up topics"))


@asynccontextmanager
async def connect(clients: Clients) -> AsyncIterator[Cluster]:
    async with AsyncExitStack() as closing:
        try:
            client = AIOKafkaClient(**await clients.options() | {"request_timeout_ms": REQUEST_MS})
            closing.push_async_callback(client.close)
            async with clients.doing("connect"):
                await client.bootstrap()
        except BusError as error:
            raise await _diagnose(clients) or error from None
        yield Cluster(clients, client)


async def _diagnose(clients: Clients) -> BusError | None:
    """aiokafka says only that it could not bootstrap, so ask each broker again to learn why."""
    hosts = collect_hosts(clients.settings.bootstrap_servers, randomize=False)
    found = await asyncio.gather(*(_try(clients, host, port) for host, port, _ in hosts))
    problems = [problem for problem in found if problem]
    return max(problems, key=lambda problem: isinstance(problem, LoginError), default=None)


async def _try(clients: Clients, host: str, port: int) -> BusError | None:
    settings, broker = clients.settings, f"Kafka at {host}:{port}"
    protocol = f"check that it is a {settings.security_protocol} listener (security_protocol)"
    if settings.uses_tls:
        protocol += ", and whether it wants a client certificate (ssl_cert_file)"
    try:
        connection = await create_conn(
            host, port, request_timeout_ms=REQUEST_MS, **clients.security
        )
    except errors.SaslAuthenticationFailed:
        return LoginError(
            f"{broker} refused the {settings.sasl_mechanism} login of {settings.sasl_username!r}: "
            "authentication failed. Check sasl_username and the password"
        )
    except errors.UnsupportedSaslMechanismError:
        return LoginError(f"{broker} does not offer {settings.sasl_mechanism}: set sasl_mechanism")
    except ssl.SSLCertVerificationError as error:
        return LoginError(
            f"the certificate of {broker} is not trusted ({error.verify_message}): set ssl_ca_file "
            "to its authority's certificate, and connect by a name that it lists"
        )
    except (ssl.SSLError, ConnectionResetError, errors.KafkaError) as error:
        return BusError(f"{broker} broke the connection off ({explain(error)}): {protocol}")
    except OSError as error:
        return BusError(
            f"cannot reach {broker} ({explain(error)}): start it, or correct bootstrap_servers"
        )
    try:
        await connection.send(DescribeTopics([], auto_create=False))
    except (errors.KafkaError, OSError):
        return BusError(f"{broker} accepts a connection but answers no request: {protocol}")
    finally:
        connection.close()
    return None
