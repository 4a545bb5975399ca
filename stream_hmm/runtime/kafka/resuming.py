"""Finding the place in the input at which a partition goes on, or saying why there is none."""

import logging

from aiokafka import TopicPartition

from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka.connection import admin_client
from stream_hmm.runtime.kafka.deployment import Deployment
from stream_hmm.runtime.kafka.reader import Reader
from stream_hmm.runtime.kafka.state import Checkpoint

log = logging.getLogger(__name__)


async def check_never_ran(deployment: Deployment, partition: int) -> None:
    """Offsets without state mean that the state is lost. Starting again would repeat outputs."""
    names, place = deployment.names, TopicPartition(deployment.input.name, partition)
    async with admin_client(deployment.config.kafka) as admin:
        offsets = await admin.list_consumer_group_offsets(names.group, partitions=[place])
    if place in offsets and offsets[place].offset >= 0:
        raise InputError(
            f"the group {names.group} has read {place.topic} before, but its state is gone from "
            f"{names.state}; start a deployment under a new `name`, with --from set to the time "
            "of the last output"
        )


async def resume_offset(
    deployment: Deployment, source: Reader, checkpoint: Checkpoint, *, accept_loss: bool
) -> int:
    loss = await _loss(deployment, source, checkpoint)
    if loss is None:
        return checkpoint.next_offset
    message = f"input is lost from partition {source.partition} of {source.topic}: {loss}"
    if not accept_loss:
        raise InputError(
            f"{message}; run once with --accept-lost-input to keep the state and go on from "
            "the earliest record, or from --from"
        )
    offset = await source.offset_at(deployment.config.kafka.start_from)
    log.warning(f"{message}; going on from offset {offset:,}")
    return offset


async def _loss(deployment: Deployment, source: Reader, checkpoint: Checkpoint) -> str | None:
    wanted = checkpoint.next_offset
    earliest, end = await source.offset_at("earliest"), await source.high_watermark()
    if wanted < earliest:
        return f"offsets {wanted:,} to {earliest - 1:,} were deleted before they were read"
    if wanted > end:
        return f"it ends at offset {end:,}, before {wanted:,}, so it was replaced or cut short"
    last = checkpoint.last_record
    if last is None or last[0] < earliest or "compact" in deployment.input.cleanup_policy:
        return None
    source.seek(last[0])
    found = await source.read(1, wait=False)
    if found and (found[0].offset, found[0].timestamp) != last:
        return f"offset {last[0]:,} is not the record that was read, so the topic was replaced"
    return None
