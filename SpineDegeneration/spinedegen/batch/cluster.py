"""The Dask cluster that a batch runs on: the user's, or local workers."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from spinedegen.errors import InputError
from spinedegen.modelset import ONE_THREAD

MEMORY_PER_WORKER = 2 * 2**30
# Ctrl-C reaches every process of a terminal. The workers leave it to the command, which then closes them.
IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
# Dask's defaults suit many tiny tasks that are watched on a dashboard. Here they only take time from the cases.
LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.log-length": 10,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # With its default, every array is mapped afresh from the system.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def connect(scheduler: str | None, workers: int | None, cases: int) -> Iterator[Any]:
    """Yield a client."""
    import dask.system
    import distributed

    if scheduler:
        try:
            client = distributed.Client(scheduler, timeout=15)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}.") from error
        with client:
            yield client
        return
    fitting = min(dask.system.CPU_COUNT, max(1, distributed.system.MEMORY_LIMIT // MEMORY_PER_WORKER))
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(LOCAL_SETTINGS))
        with _deaf_to_ctrl_c():
            # A scheduler runs any code that it is sent, so it listens on loopback alone, and only to this run's key.
            cluster = distributed.LocalCluster(
                n_workers=min(workers or fitting, cases),
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                env={name: os.environ.get(name, value) for name, value in ONE_THREAD.items()},
                preload=IGNORE_CTRL_C,
            )
            client = stack.enter_context(distributed.Client(stack.enter_context(cluster)))
        yield client


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes that start meanwhile inherit this, which covers the second before their preload runs."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        yield
