"""Fitting one outcome's models: the linear one, and a ResNet if it is asked for."""

import logging
from pathlib import Path

import numpy as np

from spinedegen.bones import classifier
from spinedegen.bones.spherical import network_input
from spinedegen.modelset import open_network
from spinedegen.stats.metrics import auc
from spinedegen.training.cache import save_arrays
from spinedegen.training.folds import assign_folds
from spinedegen.training.knee import linear
from spinedegen.training.run import Run

log = logging.getLogger(__name__)
NETWORK_STEPS = 1500


def fit_outcome(examples: linear.Examples, name: str, folder: Path, run: Run) -> None:
    """An outcome other than the diagnosis is fine-tuned from the diagnosis model in the same folder."""
    start = None if name == classifier.DIAGNOSIS else folder / f"{classifier.DIAGNOSIS}.npz"
    model = linear.fit(examples, dict(np.load(start)) if start else None)
    log.info("%s, %s: linear model, AUC %.3f in its own cross-validation", folder.name, name, model["inner_auc"])
    if run.variant != "linear":
        from spinedegen.training.knee.networks import fine_tune

        parts = assign_folds(zip(examples.outcome.astype(str), examples.subjects), 5)
        held = np.array([parts[subject] == 0 for subject in examples.subjects])
        maps = classifier.filled(examples.maps, model["healthy_mean"])
        maps = np.broadcast_to(maps, (len(maps), 3, *maps.shape[2:]))  # one bone fills all three channels
        out = folder / f"{name}.onnx"
        fine_tune(
            maps[~held],
            examples.outcome[~held],
            run.variant,
            run.depth,
            out,
            run.downloads,
            run.steps or NETWORK_STEPS,
            run.minutes,
            start,
        )
        network = open_network(out)
        logits = np.array(
            [network.run(None, {"input": network_input(own)[None]})[0][0].mean((1, 2)) for own in maps[held]]
        )
        scores = classifier.combine(logits, run.variant)
        model |= {"variant": np.array(run.variant), "calibration": linear.calibrate(scores, examples.outcome[held])}
        log.info(
            "%s, %s: ResNet, AUC %.3f on the subjects kept for calibration",
            folder.name,
            name,
            auc(examples.outcome[held], scores),
        )
    save_arrays(folder / f"{name}.npz", **model)
