"""One process per core for independent cases."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from spinedegen.modelset import ONE_THREAD

Result = TypeVar("Result")


def map_cases(function: Callable[..., Result], *arguments: Iterable) -> list[Result]:
    before = dict(os.environ)
    os.environ.update(ONE_THREAD)  # libraries read these when a worker imports them
    try:
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            return list(pool.map(function, *arguments))
    finally:
        os.environ.clear()
        os.environ.update(before)
