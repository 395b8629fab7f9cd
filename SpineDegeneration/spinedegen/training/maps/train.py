"""Learning a yes-or-no outcome from the maps that `spinedegen encode` wrote."""

from pathlib import Path

import numpy as np

from spinedegen.bones import classifier
from spinedegen.bones.analysis import MAPS
from spinedegen.tables import read_table
from spinedegen.training.cards import write_card
from spinedegen.training.knee.classifiers import fit_outcome
from spinedegen.training.knee.linear import Examples
from spinedegen.training.run import Run


def train(data: Path, sets_file: Path | None, run: Run, fold_count: int, command: str) -> None:
    rows = [row for row in read_table(data / "cases.csv", ["subject", "result", "outcome"]) if row.text("outcome")]
    maps = []
    for row in rows:
        with np.load(data / row.text("result") / MAPS) as stored:
            if "bone_radii_mm" not in stored:
                raise row.error("this is not a result of `spinedegen encode`.")
            maps.append([stored["bone_radii_mm"] / stored["bone_scale"]])
    outcome = np.array([row.flag("outcome", False) for row in rows], bool)
    examples = Examples(
        np.array(maps, np.float32), np.array([row.text("subject") for row in rows]), outcome, outcome * 1.0
    )
    folder = run.folder(None)
    fit_outcome(examples, classifier.DIAGNOSIS, folder, run)
    with np.load(folder / f"{classifier.DIAGNOSIS}.npz") as model:
        write_card(
            folder,
            run.subject,
            [],
            command,
            {"AUC of the linear model's own cross-validation": float(model["inner_auc"])},
        )
