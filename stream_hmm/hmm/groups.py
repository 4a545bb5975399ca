"""Shares many sequences among the cores, in groups whose likelihoods fit the processor's cache."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from stream_hmm.hmm.types import Ints

GROUP_STEPS = 25_000

Result = TypeVar("Result")


def by_group(work: Callable[[slice, Ints], Result], offsets: Ints) -> list[Result]:
    """Call `work` with each group's steps, and its sequences' offsets within those."""

    def run(first: int, last: int) -> Result:
        start = offsets[first]
        return work(slice(start, offsets[last]), offsets[first : last + 1] - start)

    count = len(offsets) - 1
    if count < 2 or offsets[-1] < 2 * GROUP_STEPS:
        return [run(0, count)]
    firsts = np.unique(offsets[:-1] // GROUP_STEPS, return_index=True)[1].tolist()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(run, firsts, [*firsts[1:], count]))
