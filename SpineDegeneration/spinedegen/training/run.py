"""Where a training run keeps its models, and which of them never saw a subject."""

import json
import math
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from spinedegen.errors import InputError
from spinedegen.modelset import ModelSet
from spinedegen.reports.folder import replacing, write_json
from spinedegen.training.cards import write_card
from spinedegen.training.folds import assign_folds

TEST_FOLD = 0
NO_FOLDS = "These models come without their folds. The figures hold only if no subject here was in their training."


class HasSubject(Protocol):
    @property
    def subject(self) -> str: ...


Case = TypeVar("Case", bound=HasSubject)


@dataclass(frozen=True)
class Run:
    """`root`/`subject` gets the final models. `root`/work has each fold's, and all that a rerun resumes from."""

    root: Path
    subject: str
    steps: int | None = None  # of each network, in place of its default
    minutes: float = math.inf
    variant: str = "linear"  # of the bone classifier
    depth: int = 50  # of its ResNet
    every_fold: bool = False  # train the networks for each fold and on everyone, not once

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

    def train_network(self, name: str, train: Callable[..., object], usual_steps: int) -> None:
        """`train` is given the fold to leave out. A network trained once, without the test fold, serves every set."""
        for fold in self.missing(name):
            if self.every_fold or fold == TEST_FOLD:
                train(fold, self.folder(fold) / name, steps=self.steps or usual_steps, minutes=self.minutes)
            else:
                self._shared.touch()
                with replacing(self.folder(fold) / name) as partial:
                    shutil.copyfile(self.folder(TEST_FOLD) / name, partial)

    @property
    def _shared(self) -> Path:
        return self.work / "networks.shared"

    @property
    def trained_once(self) -> bool:
        return self._shared.exists()

    @property
    def unseen_folds(self) -> set[int]:
        """The folds whose models, networks included, never saw their subjects."""
        return {TEST_FOLD} if self.trained_once else set(self.folds.values())

    def folder(self, left_out: int | None) -> Path:
        path = self.root / self.subject if left_out is None else self.work / f"fold-{left_out}"
        path.mkdir(parents=True, exist_ok=True)
        return path

    def split(self, members: Iterable[tuple[str, str]], count: int) -> dict[str, int]:
        """Each subject's fold. A run that is resumed must have the same subjects."""
        folds = assign_folds(members, count)
        if len(folds) < 2 * count or count < 2:
            raise InputError(f"{count} folds need at least {2 * max(count, 2)} subjects, and two folds or more.")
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


def models_for(cases: Sequence[HasSubject], analysis: str, root: Path | None) -> tuple[list[Path], list[str]]:
    """For each case, the folder of its fold's models; and a warning where the folds are unknown."""
    final = ModelSet.load(analysis, root).folder
    run = Run(root or final, analysis)
    if folds := run.folds:
        return [run.folder(folds[case.subject]) if case.subject in folds else final for case in cases], []
    return [final] * len(cases), [NO_FOLDS]


def unseen(cases: Sequence[Case], analysis: str, root: Path | None) -> list[Case]:
    """The cases that their fold's networks were not trained on."""
    run = Run(root or ModelSet.load(analysis).folder, analysis)
    folds, allowed = run.folds, run.unseen_folds
    return [case for case in cases if case.subject not in folds or folds[case.subject] in allowed]
