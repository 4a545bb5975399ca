"""What one would write with aiokafka in place of `publish` and `subscribe`.

plain_kafka_client.py publish ADDRESS TOPIC FILE | subscribe ADDRESS TOPIC COUNT
"""

import asyncio
import json
import sys
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


async def publish(address: str, topic: str, path: str) -> None:
    """Idempotent and keyed, but it neither validates, sorts nor resumes."""
    options = {"enable_idempotence": True, "linger_ms": 20, "max_batch_size": 1 << 19}
    async with AIOKafkaProducer(
        bootstrap_servers=address, compression_type="snappy", **options
    ) as producer:
        with Path(path).open("rb") as lines:
            for line in lines:
                await producer.send(topic, line, json.loads(line)["session_id"].encode())


async def subscribe(address: str, topic: str, count: str) -> None:
    options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(topic, bootstrap_servers=address, **options) as consumer:
        for _ in range(int(count)):
            print(json.dumps(json.loads((await consumer.getone()).value)))


if __name__ == "__main__":
    asyncio.run({"publish": publish, "subscribe": subscribe}[sys.argv[1]](*sys.argv[2:]))
