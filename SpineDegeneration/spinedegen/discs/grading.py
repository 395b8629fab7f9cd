"""The Pfirrmann grade and findings of discs, from crops of their mid-sagittal sections."""

from dataclasses import dataclass

import numpy as np

from spinedegen.arrays import Array, sigmoid
from spinedegen.discs.section import Frame, section
from spinedegen.images.image import Image
from spinedegen.images.resample import sample
from spinedegen.modelset import ModelSet

NETWORK, CALIBRATION = "grader.onnx", "grading.npz"
FINDINGS = ("narrowing", "bulging", "herniation")
CROP_MM = 0.6
CROP_DOWN, CROP_BACK = (np.arange(80) - 39.5) * CROP_MM, (np.arange(128) - 53.5) * CROP_MM


@dataclass(frozen=True)
class Grade:
    pfirrmann: int
    pfirrmann_probabilities: tuple[float, ...]
    degeneration_probability: float
    findings: dict[str, float]


def crop(image: Image, mask: Image, frame: Frame, fluid_level: float) -> Array:
    """The section's signal, where fluid is about 0.8, and the disc's mask: (2, down, back), 0 to 1."""
    plane = frame.points(np.array([-1.5, 1.5])[:, None, None], CROP_DOWN[:, None], CROP_BACK)
    signal = np.sqrt(np.clip(sample(image, plane).mean(0) / (1.5 * fluid_level), 0, 1))
    return np.stack([signal, section(mask, frame, CROP_DOWN, CROP_BACK)])


def network_scores(crops: Array, models: ModelSet) -> Array:
    """The grade as a number, then the log odds of each finding; the mean over three shifted crops."""
    shifted = [np.roll(crops, step, axis=(2, 3))[:, :, 2:-2, 2:-2] for step in (-2, 0, 2)]
    return np.mean([models.run(NETWORK, batch) for batch in shifted], axis=0)


def predictors(scores: Array, measured: Array) -> Array:
    """One scan's discs as the ordinal model sees them: each with the mean score of the others."""
    own = scores[:, 0]
    others = (own.sum() - own) / (len(own) - 1) if len(own) > 1 else own
    return np.column_stack([own, others, measured])


def grade_probabilities(table: Array, calibration: dict[str, Array]) -> Array:
    """Proportional odds: the probabilities of grades 1 to 5."""
    above = sigmoid((table @ calibration["weights"])[:, None] - calibration["thresholds"])
    return -np.diff(above, axis=1, prepend=1, append=0)


def chosen_grade(probabilities: Array) -> Array:
    """The median grade. It is 3 or more exactly when degeneration is likelier than not."""
    return (probabilities.cumsum(-1) < 0.5).sum(-1) + 1


def grade_discs(crops: Array, measured: Array, models: ModelSet) -> list[Grade]:
    return grades_from(network_scores(crops, models), measured, models.arrays(CALIBRATION))


def grades_from(scores: Array, measured: Array, calibration: dict[str, Array]) -> list[Grade]:
    findings = sigmoid(scores[:, 1:] * calibration["finding_slopes"] + calibration["finding_offsets"])
    return [
        Grade(
            int(chosen_grade(p)),
            tuple(p.tolist()),
            float(p[2:].sum()),
            {name: float(v) for name, v, on in zip(FINDINGS, own, calibration["finding_shipped"]) if on},
        )
        for p, own in zip(grade_probabilities(predictors(scores, measured), calibration), findings)
    ]
