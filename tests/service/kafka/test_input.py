"""Bad, compressed and transactional input."""

import asyncio

from aiokafka import AIOKafkaProducer

from monitor.service.logs import BURST
from tests.support.traffic import assert_same


def test_bad_messages_go_to_the_dead_letters_and_disturb_nothing(site, traffic):
    site.configure(traffic.models)
    bad = [
        (b"cstr-1", b"not json"),
        (b"cstr-1", b"[1, 2]"),
        (b"cstr-1", None),
        (None, b"[" * 5000 + b"]" * 5000),
        (b"k" * 10_000, b'"' + b"x" * 900_000 + b'"'),
        (b"boiler", b'{"unit": "boiler", "time": "2026-01-05T08:00:00Z", "values": {"A": 1}}'),
    ]
    daemon = site.start()
    for part in traffic.parts(2):
        site.broker.send(site.samples, bad + part)
    site.broker.send(site.samples, [bad[0]] * 5000)
    site.drain()

    traffic.assert_published(site)
    letters = site.broker.read(f"{site.group}.{site.samples}.dead")
    assert len(letters) == daemon.metric("monitor_rejected_total") == 2 * len(bad) + 5000
    headers = [dict(letter.headers) for letter in letters[: len(bad)]]
    assert [int(facts["offset"]) for facts in headers] == list(range(len(bad)))
    assert len({facts["reason"] for facts in headers}) >= 5
    assert headers[5]["reason"] == b"unknown_unit" and b"boiler" in headers[5]["detail"]
    for message, letter, facts in zip(bad, letters, headers, strict=False):
        assert ((letter.key, letter.value) == message) != ("truncated" in facts)
    assert "truncated" in headers[4]
    assert daemon.log.read_text().count("dead-letter") <= len(bad) * BURST


def test_every_compression_is_read(site, traffic):
    site.configure(traffic.models)
    for codec, part in zip(["gzip", "snappy", "lz4", "zstd"], traffic.parts(4), strict=True):
        site.broker.send(site.samples, part, compression_type=codec)
    site.start()
    site.drain()
    traffic.assert_published(site)


def test_samples_of_an_aborted_transaction_are_not_scored(site, traffic):
    site.configure(traffic.models)
    kept, dropped = (
        [r for r in traffic.records if r[0] == unit] for unit in (b"cstr-1", b"cstr-2")
    )

    async def produce():
        options = {"bootstrap_servers": site.broker.address, "transactional_id": site.group}
        async with AIOKafkaProducer(**options) as producer:
            ends = (producer.commit_transaction, producer.abort_transaction)
            for records, end in zip((kept, dropped), ends, strict=True):
                await producer.begin_transaction()
                for key, value in records:
                    await producer.send(site.samples, value, key)
                await end()

    asyncio.run(produce())
    site.start()
    site.drain()
    expected = [alarm for alarm in traffic.alarms if alarm["unit"] == "cstr-1"]
    assert_same(site.broker.messages(site.alarms), expected)
