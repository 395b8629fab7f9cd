"""`spinedegen batch`."""

import sys
import time
from argparse import Namespace
from datetime import timedelta
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command, add_dicom_option, add_models_option, count


def register(commands: Any) -> None:
    parser = add_command(commands, "batch", run)
    parser.add_argument("analysis", choices=("discs", "xray", "knee"))
    parser.add_argument("source", type=Path, metavar="FOLDER_OR_TABLE")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=count, metavar="N", help="local processes (default: one per core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster that shares the file system")
    add_models_option(parser)
    add_dicom_option(parser)


def run(a: Namespace) -> None:
    """Analyse a cohort. Run it again to resume."""
    from spinedegen.batch.cohort import GALLERY, TABLE
    from spinedegen.batch.run import run_batch
    from spinedegen.batch.state import FAILED

    start, shown = time.monotonic(), 0.0

    def progress(done: float, step: str) -> None:
        nonlocal shown
        seconds, live = time.monotonic() - start, sys.stderr.isatty()
        if live or done == 1 or seconds - shown > 10 or not shown:
            shown, left = seconds, timedelta(seconds=round(seconds / done - seconds))
            print(f"{step}, {left} left ", end="\r" if live and done < 1 else "\n", file=sys.stderr, flush=True)

    options = {name: getattr(a, name) for name in ("models", "dicom", "workers", "scheduler")}
    counts = run_batch(a.analysis, a.source, a.out, progress=progress, **options)
    print(", ".join(f"{n} {status}" for status, n in counts.most_common()))
    print(f"Table: {a.out / TABLE}\nGallery: {a.out / GALLERY}")
    if counts[FAILED]:
        print("Run the command again to retry the failed cases.")
        raise SystemExit(1)
