"""Everything that one transaction writes: outputs, dead letters, state and the checkpoint."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_hmm.runtime.kafka.dead_letters import DeadLetter, pack_dead_letters
from stream_hmm.runtime.kafka.deployment import Deployment
from stream_hmm.runtime.kafka.reader import Record
from stream_hmm.runtime.kafka.scoring import Scorer
from stream_hmm.runtime.kafka.state import Checkpoint, pack_state
from stream_hmm.runtime.kafka.topics import Topic
from stream_hmm.runtime.kafka.transactions import Parcel, pack
from stream_hmm.runtime.metrics import Receipt


@dataclass(frozen=True)
class Writes:
    parcels: list[Parcel]
    checkpoint: Checkpoint
    receipt: Receipt
    seconds: float


def prepare_writes(
    deployment: Deployment,
    partition: int,
    scorer: Scorer,
    records: Sequence[Record],
    next_offset: int,
    last_record: tuple[int, int] | None,
) -> Writes:
    """Advance the monitor over `records`. If the commit fails, the monitor must be dropped."""
    began = time.perf_counter()
    step, snapshots = scorer.step(records), scorer.monitor.snapshots
    checkpoint = Checkpoint(
        owner=deployment.owner,
        next_offset=next_offset,
        last_record=last_record,
        clock=snapshots.save_clock(),
    )
    parcels = [pack_state(deployment.state, partition, snapshots, step.changed_keys, checkpoint)]
    letters, outputs = list(step.dead_letters), len(step.outputs)
    if outputs:
        parcel, oversized = _pack_outputs(deployment.output, partition, step.outputs.lines())
        parcels.append(parcel)
        outputs -= len(oversized)
        reason = f"the output is over the max.message.bytes of {deployment.output.name}"
        place = (deployment.input.name, partition, records[-1].offset)
        letters += [DeadLetter("output", key, line, reason, *place) for key, line in oversized]
    if letters:
        parcels.append(pack_dead_letters(deployment.dead_letters, partition, letters))
    trouble = str(letters[0]) if letters else None
    receipt = Receipt(step.counts, outputs, len(letters), step.rejected_rows, trouble)
    return Writes(parcels, checkpoint, receipt, time.perf_counter() - began)


def _pack_outputs(
    topic: Topic, partition: int, lines: pl.DataFrame
) -> tuple[Parcel, list[tuple[bytes | None, bytes]]]:
    """The outputs that fit the topic, and the key and line of each that does not.

    They follow their input's partition, so a key's outputs stay in order under any partitioner.
    """
    keys, values = lines["key"].cast(pl.Binary), lines["line"].cast(pl.Binary)
    sizes = np.nan_to_num(keys.bin.size().to_numpy()).astype(int) + values.bin.size().to_numpy()
    oversized = []
    if (over := sizes > topic.max_record_bytes).any():
        oversized = list(zip(keys.filter(over), values.filter(over), strict=True))
        keys, values, sizes = keys.filter(~over), values.filter(~over), sizes[~over]
    target = partition % topic.partitions
    return pack(topic, target, keys.to_list(), values.to_list(), sizes=sizes), oversized
