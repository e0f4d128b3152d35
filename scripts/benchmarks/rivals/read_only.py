"""The floor: aiokafka's `getmany` and `orjson.loads`, and nothing else.

Usage: read_only.py BROKER TOPIC MESSAGES
"""

import asyncio
import sys
import time

import orjson
from aiokafka import AIOKafkaConsumer

from monitor.service.kafka.bus import FETCH_BYTES, PARTITION_FETCH_BYTES
from monitor.service.runtime import tune


async def cost(broker: str, topic: str, messages: int) -> float:
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=broker,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        # The daemon's own fetch sizes, which are cheaper than aiokafka's defaults.
        fetch_max_bytes=FETCH_BYTES,
        max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
    ) as consumer:
        seen, start = 0, time.process_time()
        while seen < messages:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    orjson.loads(record.value)
                seen += len(records)
        return (time.process_time() - start) / seen


tune()
print(asyncio.run(cost(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
