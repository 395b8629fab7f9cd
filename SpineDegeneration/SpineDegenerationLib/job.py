"""A call of the core in another process, which reports its progress and can be cancelled."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from spinedegen.errors import InputError

CALL, ANSWER, PROGRESS, LOG = "call", "answer", "progress", "log"


class Job:
    """The call and its answer pass through a folder that only this user can read."""

    def __init__(self, call: Callable[..., Any], reportsProgress: bool = True) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="SpineDegeneration-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        with (self._folder / CALL).open("wb") as file:
            pickle.dump((call, reportsProgress), file, pickle.HIGHEST_PROTOCOL)
        (self._folder / PROGRESS).touch()
        with (self._folder / LOG).open("wb") as log:
            self._process = subprocess.Popen(
                [shutil.which("PythonSlicer") or sys.executable, "-m", __name__, self._folder],
                cwd=Path(__file__).parents[1],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def finished(self) -> bool:
        return self._process.poll() is not None

    @property
    def progress(self) -> tuple[float, str]:
        lines = (self._folder / PROGRESS).read_text(encoding="utf-8").split("\n")[:-1]
        done, _, step = (lines[-1] if lines else "0").partition(" ")
        return float(done), step

    def result(self) -> Any:
        """Wait for the answer, or raise the failure's cause."""
        with self._scratch:
            if status := self._process.wait():
                log = (self._folder / LOG).read_text(encoding="utf-8", errors="replace").strip()
                error = RuntimeError(f"The analysis stopped with status {status}. {log.rpartition(chr(10))[2]}")
                error.add_note(log)
                raise error
            with (self._folder / ANSWER).open("rb") as file:
                answer = pickle.load(file)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def cancel(self) -> None:
        """PythonSlicer is only a launcher, so its children must end too."""
        if sys.platform == "win32":
            command = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        elif not self.finished:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._scratch.cleanup()


def _serve(folder: Path) -> None:
    def progress(done: float, step: str) -> None:
        with (folder / PROGRESS).open("a", encoding="utf-8") as lines:
            print(done, step, file=lines)

    with (folder / CALL).open("rb") as file:
        call, reportsProgress = pickle.load(file)
    try:
        answer = call(progress=progress) if reportsProgress else call()
    except (InputError, OSError) as error:
        answer = error
    with (folder / ANSWER).open("wb") as out:
        pickle.dump(answer, out, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
