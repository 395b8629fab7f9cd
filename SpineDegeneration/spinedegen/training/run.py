"""Where a training run keeps its models, and which of them never saw a subject."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from spinedegen.errors import InputError
from spinedegen.modelset import ModelSet
from spinedegen.reports.folder import write_json
from spinedegen.training.cards import write_card
from spinedegen.training.folds import assign_folds


@dataclass(frozen=True)
class Run:
    """`root`/`subject` gets the final models. `root`/work has each fold's, and all that a rerun resumes from."""

    root: Path
    subject: str
    steps: int | None = None  # of each network, in place of its default
    minutes: float = math.inf
    variant: str = "linear"  # of the bone classifier
    depth: int = 50  # of its ResNet

    @property
    def work(self) -> Path:
        return self.root / "work" / self.subject

    @property
    def downloads(self) -> Path:
        return self.root / "work" / "pretrained"

    def write_cards(self, credits: list[dict[str, str]], command: str) -> None:
        for fold in self.every_model:
            write_card(self.folder(fold), self.subject, credits, command)

    def missing(self, name: str) -> list[int | None]:
        """The sets of models that do not have this file yet."""
        return [fold for fold in self.every_model if not (self.folder(fold) / name).exists()]

    def folder(self, left_out: int | None) -> Path:
        path = self.root / self.subject if left_out is None else self.work / f"fold-{left_out}"
        path.mkdir(parents=True, exist_ok=True)
        return path

    def split(self, members: Iterable[tuple[str, str]], count: int) -> dict[str, int]:
        """Each subject's fold. A run that is resumed must have the same subjects."""
        folds = assign_folds(members, count)
        if len(folds) < 2 * count or count < 2:
            raise InputError(
                f"{count} folds need at least {2 * max(count, 2)} subjects, and two folds or more."
            )
        if self.folds not in ({}, folds):
            raise InputError(f"{self.root} holds a run on other subjects or folds. Choose another folder.")
        self.work.mkdir(parents=True, exist_ok=True)
        write_json(self.work / "folds.json", folds)
        return folds

    @property
    def folds(self) -> dict[str, int]:
        path = self.work / "folds.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}

    @property
    def every_model(self) -> list[int | None]:
        """The fold that each set of models leaves out; None is the final set."""
        return [*sorted(set(self.folds.values())), None]


def models_for(subjects: list[str], analysis: str, root: Path | None) -> tuple[list[Path], list[str]]:
    """For each subject, the folder of models that never saw it; and a warning where that is unknown."""
    final = ModelSet.load(analysis, root).folder
    run = Run(root or final, analysis)
    if folds := run.folds:
        return [run.folder(folds[s]) if s in folds else final for s in subjects], []
    warning = "These models come without their folds. The figures hold only if no subject here was in their training."
    return [final] * len(subjects), [warning]
