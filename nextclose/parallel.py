"""Batches on all cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def thread_pools() -> Any:
    """The controller of the numerical libraries' threads."""
    from threadpoolctl import ThreadpoolController  # its import sets an environment variable

    return ThreadpoolController()


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in order. BLAS keeps to one thread meanwhile."""
    if len(items) == 1:
        return [work(items[0])]
    with thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))
