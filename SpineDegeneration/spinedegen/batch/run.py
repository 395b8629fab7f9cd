"""Running a batch's unfinished cases on Dask."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from spinedegen.analyses import ANALYSES
from spinedegen.batch import state
from spinedegen.batch.cases import Case, find_cases
from spinedegen.batch.cluster import connect
from spinedegen.batch.cohort import write_cohort
from spinedegen.batch.state import Batch, Status
from spinedegen.batch.worker import KEPT, record, run_case
from spinedegen.errors import InputError
from spinedegen.modelset import ModelSet
from spinedegen.progress import Progress, silent

QUEUED_PER_WORKER = 3
CRASHED = "The worker died on this case each time that it was tried, perhaps for lack of memory."
Job: TypeAlias = tuple[Case, str]  # a case to run, and its fingerprint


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
            with connect(scheduler, workers, len(waiting)) as client:
                for done, (case, status) in enumerate(_finished(client, batch, waiting), 1):
                    if status.status == state.FAILED:
                        statuses[case.name] = status
                    progress(done / len(waiting), f"{done} of {len(waiting)} cases")
    finally:
        counts = write_cohort(batch, statuses)
    return counts


def plan(analysis: str, source: Path, out: Path, models: Path | str | None, dicom: bool) -> tuple[Batch, list[Job]]:
    """The batch, and the cases that are not finished."""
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


def _finished(client: Any, batch: Batch, waiting: list[Job]) -> Iterator[tuple[Case, Status]]:
    """Dask blames a worker's death on every case that was queued there, so each of those gets a try alone."""
    suspects = []
    for job, status in _tried(client, batch, waiting, QUEUED_PER_WORKER):
        if status.reason == CRASHED:
            suspects.append(job)
        else:
            yield job[0], status
    yield from ((case, status) for (case, _), status in _tried(client, batch, suspects, 0))


def _tried(client: Any, batch: Batch, jobs: list[Job], per_worker: int) -> Iterator[tuple[Job, Status]]:
    """Only a few cases are with the scheduler at a time, so that memory does not grow with the cohort."""
    import distributed

    queue, futures = iter(jobs), distributed.as_completed()
    running: dict[str, Job] = {}

    def fill() -> None:
        room = max(1, per_worker * max(2, sum(client.nthreads().values()))) - len(running)
        for case, fingerprint in islice(queue, max(0, room)):
            arguments = (case, batch.analysis, batch.out / case.folder, batch.models, batch.dicom, fingerprint)
            future = client.submit(run_case, *arguments, pure=False)
            running[future.key] = case, fingerprint
            futures.add(future)

    fill()
    for future in futures:
        job = running.pop(future.key)
        try:
            status = future.result()
        except Exception as error:
            reason = CRASHED if isinstance(error, distributed.KilledWorker) else f"{type(error).__name__}: {error}"
            status = record(batch.out / job[0].folder, Status(state.FAILED, reason))
        future.release()
        yield job, status
        fill()
