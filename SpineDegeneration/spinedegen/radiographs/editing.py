"""Corrections that rename landmarks, and the points that a film still lacks."""

from spinedegen.errors import InputError
from spinedegen.radiographs import anatomy as an

# A shift may push points past C2 or S1. They keep a name there, unmeasured, so that shifting back restores them.
_ORDER = ("C0", "C1", *an.LEVELS, "S2", "S3")
REGIONS = {
    "cervical": ("C1", *an.CERVICAL, "T1"),
    "lumbar": an.LUMBAR,
    "whole spine": ("C1", *an.LEVELS),
    "femoral heads": ("hips",),
}


def shifted_level(level: str, by: int) -> str:
    """Positive is down the spine."""
    if level not in _ORDER:
        return level
    if not 0 <= _ORDER.index(level) + by < len(_ORDER):
        raise InputError("The levels cannot be shifted further.")
    return _ORDER[_ORDER.index(level) + by]


def flipped_point(name: str) -> str:
    """Its name if the patient faces the other way."""
    front, back = "_anterior", "_posterior"
    return name.replace(front, back) if name.endswith(front) else name.replace(back, front)


def missing_points(points: an.Points, region: str) -> list[tuple[str, str]]:
    """From the head down. Midpoints follow from the corners."""
    wanted = [(level, name) for level in REGIONS[region] for name in an.POINTS[level] if not name.endswith("middle")]
    return [(level, name) for level, name in wanted if name not in points.get(level, {})]
