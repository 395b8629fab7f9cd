"""Running a batch's unfinished cases on Dask."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from spinedegen.analyses import ANALYSES
from spinedegen.batch import state
from spinedegen.batch.cases import Case, find_cases
from spinedegen.batch.cohort import write_cohort
from spinedegen.batch.state import Batch, Status
from spinedegen.batch.worker import KEPT, record, run_case
from spinedegen.errors import InputError
from spinedegen.modelset import ONE_THREAD, ModelSet
from spinedegen.progress import Progress, silent

QUEUED_PER_WORKER = 3
MEMORY_PER_WORKER = 2 * 2**30
CRASHED = "The worker died on this case each time that it was tried, perhaps for lack of memory."


def run_batch(
    analysis: str,
    source: Path | str,
    out: Path | str,
    *,
    models: Path | str | None = None,
    dicom: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Counter[str]:
    """Analyse the cases of a folder tree or a table that are not finished yet. Returns the count of each status."""
    batch, waiting = plan(analysis, Path(source), Path(out).resolve(), models, dicom)
    statuses: dict[str, Status] = {}  # for cases whose folder could not take theirs
    try:
        if waiting:
            with _client(scheduler, workers, len(waiting)) as client:
                for done, (case, status) in enumerate(_finished(client, batch, waiting), 1):
                    if status.status == state.FAILED:
                        statuses[case.name] = status
                    progress(done / len(waiting), f"{done} of {len(waiting)} cases")
    finally:
        counts = write_cohort(batch, statuses)
    return counts


def plan(
    analysis: str, source: Path, out: Path, models: Path | str | None, dicom: bool
) -> tuple[Batch, list[tuple[Case, str]]]:
    """The batch, and the cases to run, each with its fingerprint."""
    if analysis not in ANALYSES:
        raise InputError(f"The analysis must be one of {', '.join(ANALYSES)}.")
    ModelSet.load(analysis, models)
    cases = find_cases(source, ANALYSES[analysis], out)
    if (out / state.MANIFEST).exists():
        earlier = Batch.open(out)
        if earlier.analysis != analysis:
            raise InputError(f"{out} holds a batch of {earlier.analysis}. Choose another folder.")
    elif out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise InputError(f"{out} is not empty, and is not the output of a batch. Choose another folder.")
    out.mkdir(parents=True, exist_ok=True)
    batch = Batch(out, analysis, cases, str(Path(models).resolve()) if models else None, dicom)
    batch.save()
    waiting = []
    for case in cases:
        now, before = batch.fingerprint(case), state.read_status(out / case.folder)
        if before.fingerprint == now:
            continue
        if before.status in (state.ACCEPTED, state.CORRECTED):
            record(out / case.folder, replace(before, reason=KEPT))
            continue
        if before.status != state.PENDING:  # its old result must not stand in the table if the run is cut short
            state.write_status(out / case.folder, Status())
        waiting.append((case, now))
    return batch, waiting


@contextmanager
def _client(scheduler: str | None, workers: int | None, cases: int) -> Iterator[Any]:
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
    # Everything listens on loopback alone. Workers are replaced when they die, and are never paused.
    cluster = distributed.LocalCluster(
        n_workers=min(workers or fitting, cases),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        env={name: os.environ.get(name, value) for name, value in ONE_THREAD.items()},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def _finished(client: Any, batch: Batch, waiting: list[tuple[Case, str]]) -> Iterator[tuple[Case, Status]]:
    """Only a few cases are with the scheduler at a time, so that memory does not grow with the cohort."""
    import distributed

    queue, futures = iter(waiting), distributed.as_completed()
    running: dict[str, Case] = {}

    def fill() -> None:
        room = QUEUED_PER_WORKER * max(2, sum(client.nthreads().values())) - len(running)
        for case, fingerprint in islice(queue, max(0, room)):
            arguments = (case, batch.analysis, batch.out / case.folder, batch.models, batch.dicom, fingerprint)
            future = client.submit(run_case, *arguments, pure=False)
            running[future.key] = case
            futures.add(future)

    fill()
    for future in futures:
        case = running.pop(future.key)
        try:
            status = future.result()
        except Exception as error:
            reason = CRASHED if isinstance(error, distributed.KilledWorker) else f"{type(error).__name__}: {error}"
            status = record(batch.out / case.folder, Status(state.FAILED, reason))
        future.release()
        yield case, status
        fill()
