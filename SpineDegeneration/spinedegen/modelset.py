"""Finding, checking and running the trained models."""

from __future__ import annotations

import hashlib
import json
import os
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.arrays import Array
from spinedegen.errors import InputError

SHIPPED = Path(__file__).with_name("models")
CARD = "card.json"
FORMAT = 1
THREADS_VARIABLE = "SPINEDEGEN_THREADS"
# The environment of a worker process that has one core to itself.
ONE_THREAD = dict.fromkeys(
    (THREADS_VARIABLE, "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"
)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ModelSet:
    """One subject's model files, with the card that lists their checksums."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._loaded: dict[str, Any] = {}

    def __reduce__(self) -> tuple:
        """A result goes to another process without the open networks."""
        return ModelSet.load, (self.card["subject"], self.folder)

    @staticmethod
    def load(subject: str, folder: Path | str | None = None) -> ModelSet:
        """The shipped models, or a user's from the folder that `spinedegen train` wrote."""
        root = Path(folder) if folder else SHIPPED
        for candidate in (root / subject, root):
            card = candidate / CARD
            if card.is_file():
                models = _remembered(candidate.resolve(), card.stat().st_mtime_ns)
                if models.card.get("subject") == subject:
                    return models
        raise InputError(f"{root} holds no {subject} models: {CARD} is missing or is for another analysis.")

    @cached_property
    def card(self) -> dict[str, Any]:
        try:
            card = json.loads((self.folder / CARD).read_text(encoding="utf-8"))
        except ValueError as error:
            raise InputError(f"{self.folder / CARD} is damaged: {error}") from error
        if card.get("format") != FORMAT:
            raise InputError(f"The models in {self.folder} need another version of SpineDegeneration.")
        return card

    @property
    def versions(self) -> dict[str, str]:
        return {name: digest[:12] for name, digest in self.card["files"].items()}

    def __contains__(self, name: str) -> bool:
        return name in self.card["files"]

    def path(self, name: str) -> Path:
        path = self.folder / name
        if not path.is_file() or checksum(path) != self.card["files"].get(name):
            raise InputError(f"The model {path} is missing or does not match its card. Install it again.")
        return path

    def arrays(self, name: str) -> dict[str, Array]:
        if name not in self._loaded:
            with np.load(self.path(name)) as file:
                self._loaded[name] = dict(file)
        return self._loaded[name]

    def run(self, name: str, batch: Array) -> Array:
        if name not in self._loaded:
            self._loaded[name] = open_network(self.path(name))
        return self._loaded[name].run(None, {"input": np.ascontiguousarray(batch, np.float32)})[0]


@cache
def _remembered(folder: Path, modified_ns: int) -> ModelSet:
    return ModelSet(folder)


def open_network(path: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get(THREADS_VARIABLE, 0))
    # Idle threads that spin would take the cores from the steps between two networks.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
