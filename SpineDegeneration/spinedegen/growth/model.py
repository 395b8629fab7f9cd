"""Weibull formation and Wiener growth: the paper's Equations 2 to 5."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from spinedegen.arrays import Array
from spinedegen.errors import InputError

FORMAT = 1
CLINICAL_THRESHOLDS = {"cervical": 0.52, "lumbar": 0.22}
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


@dataclass(frozen=True)
class GrowthModel:
    region: str
    a: float  # the Weibull scale of the age at formation, in years
    b: float  # its shape
    mu: float  # the index's mean growth per year
    sigma: float  # its diffusion per square root of a year
    rate_sd: float  # how much the growth rate differs between vertebrae
    source: str

    def __post_init__(self) -> None:
        positive = all(0 < value < math.inf for value in (self.a, self.b, self.mu, self.sigma))
        if self.region not in CLINICAL_THRESHOLDS or not positive or not 0 <= self.rate_sd < math.inf:
            raise InputError("A growth model needs the region cervical or lumbar, and a, b, mu and sigma above 0.")

    @classmethod
    def load(cls, path: Path | str, region: str) -> GrowthModel:
        path = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
        try:
            content = json.loads(path.read_text(encoding="utf-8-sig"))
            if content["format"] != FORMAT:
                raise InputError(f"{path.name} needs another version of SpineDegeneration.")
            if (own := content["growth_model"]["region"]) != region:
                raise InputError(f"That model was fitted to {own} vertebrae, not {region} ones.")
            return cls(**content["growth_model"])
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{path.name} is not a growth model. Use the model.json that a fit wrote.") from error

    def to_dict(self) -> dict:
        return {"format": FORMAT, "growth_model": asdict(self)}

    # After formation: `rise` is how far the index has to go, and `years` the time since.

    def below(self, rise: float, years: Array) -> Array:
        """The probability that the index is under the threshold at that time: the paper's survival curve."""
        return ndtr((rise - self.mu * years) / self._sd(years))

    def never_reached(self, rise: float, years: Array) -> Array:
        """The probability that it has been under it all along: the inverse Gaussian's survival."""
        returned = np.exp(2 * self.mu * rise / self.sigma**2 + log_ndtr(-(rise + self.mu * years) / self._sd(years)))
        return np.clip(self.below(rise, years) - returned, 0, 1)

    def passage_density(self, rise: float, years: Array) -> Array:
        return rise / np.maximum(years, 1e-12) * self._density(rise, years)

    def years_until(self, rise: float, probability: float) -> float:
        """When `below` falls to the probability."""
        z = float(ndtri(probability)) * self.sigma
        return ((math.sqrt(z**2 + 4 * self.mu * rise) - z) / (2 * self.mu)) ** 2 if rise > 0 else 0.0

    # From birth, or from the age `free_until` at which there was no osteophyte yet.

    def not_formed(self, ages: Array, free_until: float = 0.0) -> Array:
        return np.exp((free_until / self.a) ** self.b - (ages / self.a) ** self.b)

    def formation_density(self, ages: Array, free_until: float = 0.0) -> Array:
        return self.b / self.a * (ages / self.a) ** (self.b - 1) * self.not_formed(ages, free_until)

    def index_density(self, index: Array, age: float, free_until: float = 0.0) -> Array:
        """Equation 2. It integrates to the probability that an osteophyte has formed."""
        ages = np.full(len(index), age)
        return self._over_formation(lambda years: self._density(index[:, None], years), ages, free_until)

    def threshold_age_density(self, threshold: float, ages: Array, free_until: float = 0.0) -> Array:
        """Equation 3, with the square that the paper's print lacks."""
        return self._over_formation(lambda years: self.passage_density(threshold, years), ages, free_until)

    def survival(self, threshold: float, ages: Array, free_until: float = 0.0, *, first_passage: bool = False) -> Array:
        """Equation 4 or, with `first_passage`, the survival that goes with Equation 3."""
        curve = self.never_reached if first_passage else self.below
        return 1 - self._over_formation(lambda years: 1 - curve(threshold, years), ages, free_until)

    def mean_index(self, ages: Array, free_until: float = 0.0) -> Array:
        return self._over_formation(lambda years: self.mu * years, ages, free_until)

    def mean_formation_age(self, free_until: float = 0.0) -> float:
        if not free_until:
            return self.a * math.gamma(1 + 1 / self.b)
        hazards = (_NODES + 1) * 20  # the cumulative hazard after `free_until` is exponential
        return float(
            20 * _WEIGHTS * np.exp(-hazards) @ (self.a * ((free_until / self.a) ** self.b + hazards) ** (1 / self.b))
        )

    def mean_threshold_age(self, threshold: float, free_until: float = 0.0) -> float:
        """Equation 5."""
        return threshold / self.mu + self.mean_formation_age(free_until)

    def _sd(self, years: Array) -> Array:
        return self.sigma * np.sqrt(np.maximum(years, 1e-12))

    def _density(self, index: Array | float, years: Array) -> Array:
        sd = self._sd(years)
        return np.exp(-0.5 * ((index - self.mu * years) / sd) ** 2) / (sd * math.sqrt(2 * math.pi))

    def _over_formation(self, after: Callable[[Array], Array], ages: Array, free_until: float) -> Array:
        """The integral over the formation age. A cosine substitution tames the integrand at both ends."""
        span = np.maximum(np.asarray(ages, float) - free_until, 1e-9)[:, None]
        turn = (_NODES + 1) * np.pi / 2
        since = span * (1 + np.cos(turn)) / 2
        density = self.formation_density(free_until + span - since, free_until)
        return (after(since) * density * span) @ (_WEIGHTS * np.sin(turn) * np.pi / 4)


# The paper gives no spread of growth rates between vertebrae. Half the mean rate is our assumption.
PUBLISHED = {
    "cervical": GrowthModel("cervical", 52.5216, 5.7469, 0.0145553, 0.0113259, 0.0145553 / 2, "published"),
    "lumbar": GrowthModel("lumbar", 54.9779, 2.3443, 0.012836, 0.024040, 0.012836 / 2, "published"),
}
