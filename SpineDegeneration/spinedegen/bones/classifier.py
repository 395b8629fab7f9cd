"""From spherical maps to a score and a probability, with a map of what drove them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array, sigmoid
from spinedegen.bones.spherical import network_input, shrunk
from spinedegen.modelset import ModelSet

DIAGNOSIS = "diagnosis"
VARIANTS = ("femur", "tibia", "patella", "early", "late", "majority", "average")
MAP_SIZE, FEATURE_SIZE = 112, 56
DETAIL_PIXELS = (0.7, 2.0, 4.0)  # the differences between these blurs show ridges and osteophytes


@dataclass(frozen=True, eq=False)
class Estimate:
    probability: float
    shape_score: float
    drivers: Array  # (bones, size, size): positive where the shape speaks for the outcome


def incidence_name(years: int) -> str:
    return f"incidence_{years}"


def bands(maps: Array, healthy_mean: Array) -> Array:
    """The departure from the healthy mean and its fine detail: (…, bones, 3, size, size). Unseen parts have none."""
    departure = np.nan_to_num(shrunk(maps, MAP_SIZE) - healthy_mean).astype(np.float32)
    fine, *coarse = (
        ndimage.gaussian_filter(departure, sigma, mode=("nearest", "wrap"), axes=(-2, -1)) for sigma in DETAIL_PIXELS
    )
    return shrunk(np.stack([departure, *(fine - blurred for blurred in coarse)], -3), FEATURE_SIZE)


def standardised(own: Array, spread: Array) -> Array:
    """Clipped, so that one flaw in a segmentation cannot decide the result."""
    return np.clip(own / spread, -3, 3)


def linear_parts(maps: Array, model: dict[str, Array]) -> Array:
    """Each pixel's part of the linear score."""
    return (standardised(bands(maps, model["healthy_mean"]), model["spread"]) * model["weights"]).sum(-3)


def filled(maps: Array, healthy_mean: Array) -> Array:
    factor = maps.shape[-1] // healthy_mean.shape[-1]
    return np.where(np.isnan(maps), np.kron(healthy_mean, np.ones((factor, factor), np.float32)), maps)


def combine(logits: Array, variant: str) -> Array:
    """One log odds from the branches', along the last axis."""
    if variant == "majority":
        return np.median(logits, -1)
    if variant == "average":  # of the probabilities, as in the paper
        mean = np.clip(sigmoid(logits).mean(-1), 1e-6, 1 - 1e-6)
        return np.log(mean / (1 - mean))
    return logits.sum(-1)


def estimate(maps: Array, models: ModelSet, name: str = DIAGNOSIS) -> Estimate:
    """`maps` is (bones, 224, 224) at the atlas's size. A ResNet, if one was trained, gives the probability."""
    model = models.arrays(f"{name}.npz")
    drivers = linear_parts(maps, model)
    score = float(drivers.sum())
    shape_score = (score - model["healthy_score"][0]) / model["healthy_score"][1]
    if f"{name}.onnx" in models:
        variant = str(model["variant"])
        # Before a pooled linear layer, Grad-CAM is the class activation map, which the network gives.
        activations = models.run(f"{name}.onnx", network_input(filled(maps, model["healthy_mean"]))[None])[0]
        score = float(combine(activations.mean((1, 2)), variant))
        seen = np.arange(len(maps)) == VARIANTS.index(variant) if variant in VARIANTS[:3] else np.ones(len(maps))
        drivers = activations * seen[:, None, None]
    slope, offset = model["calibration"]
    return Estimate(float(sigmoid(slope * score + offset)), float(shape_score), drivers)
