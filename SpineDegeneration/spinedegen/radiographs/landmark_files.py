"""Landmarks and contours as Slicer markups, and reading them from markups, results and tables."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.images.image import Grid
from spinedegen.radiographs.anatomy import POINTS, Points
from spinedegen.reports.folder import write_json
from spinedegen.tables import Row, column_key, read_table

SCHEMA = "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.3.json#"
MAX_BYTES = 20_000_000
SPACING = "pixel spacing mm:"  # in a point list's first description, so that positions lead back to pixels


@dataclass
class Marks:
    """Everything that can be corrected on a film, in input pixels."""

    points: Points = field(default_factory=dict)
    contours: dict[str, Array] = field(default_factory=dict)

    def add(self, level: str, point: str, xy: Any, error: Callable[[str], Exception] = InputError) -> None:
        level, point = "hips" if level.lower() == "hips" else level.upper(), column_key(point)
        if point not in POINTS.get(level, ()):
            raise error(f"'{level} {point}' is not a landmark. Use names like 'C5 superior_anterior'.")
        if point in self.points.get(level, {}):
            raise error(f"{level} {point} is given twice.")
        position = np.array(xy, float)
        if position.shape != (2,) or not np.isfinite(position).all():
            raise error(f"{level} {point} is not a pair of numbers.")
        self.points.setdefault(level, {})[point] = position

    def add_labelled(self, label: str, xy: Any) -> None:
        level, point = [*re.split(r"[\W_]+", label.strip(), maxsplit=1), ""][:2]
        self.add(level, point, xy)

    def add_row(self, row: Row) -> None:
        self.add(row.text("level"), row.text("point"), [row.required("x"), row.required("y")], row.error)

    def mapped(self, move: Callable[[Array], Array]) -> "Marks":
        points = {level: {name: move(xy) for name, xy in own.items()} for level, own in self.points.items()}
        return Marks(points, {level: move(contour) for level, contour in self.contours.items()})


def write_markups(marks: Marks, grid: Grid, path: Path) -> None:
    """Positions are pixels times their spacing, which is where Slicer shows the film on the result's grid."""
    spacing = grid.spacing[:0:-1]

    def markup(kind: str, name: str, labelled: list[tuple[str, Array]]) -> dict[str, Any]:
        description = f"{SPACING} {spacing[0]:.9g} {spacing[1]:.9g}"
        control = [
            {"label": label, "description": description, "position": [*xy * spacing, 0.0]} for label, xy in labelled
        ]
        return {"type": kind, "name": name, "coordinateSystem": "LPS", "controlPoints": control}

    points = [(f"{level} {name}", xy) for level, own in marks.points.items() for name, xy in own.items()]
    curves = [
        markup("ClosedCurve", f"{level} contour", [(f"{level} contour", xy) for xy in contour])
        for level, contour in marks.contours.items()
    ]
    write_json(path, {"@schema": SCHEMA, "markups": [markup("Fiducial", "Landmarks", points), *curves]})


def read_marks(path: Path | str, spacing: Array, image_name: str = "") -> Marks:
    """From .mrk.json, a result.json, a CSXA file, or a table with level, point, x and y.

    `spacing` (x, y) places markups that do not state their own. `image_name` picks a film from a table of many.
    """
    path, marks = Path(path), Marks()
    if path.suffix.lower() != ".json":
        rows = read_table(path, ["level", "point", "x", "y"])
        several = len({row.text("image") for row in rows}) > 1
        for row in rows:
            if not several or Path(row.text("image")).name == image_name:
                marks.add_row(row)
    elif path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than the limit of {MAX_BYTES // 1_000_000} MB for landmarks.")
    else:
        try:
            _read_json(json.loads(path.read_text(encoding="utf-8-sig")), spacing, marks)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError) as error:
            raise InputError(f"{path.name} is damaged, or is not a landmark file.") from error
    if not marks.points:
        raise InputError(f"{path.name} holds no landmarks for this film.")
    return marks


def _read_json(content: dict[str, Any], spacing: Array, marks: Marks) -> None:
    if "shapes" in content:  # CSXA, whose films all face left
        words = {"top": "superior", "bottom": "inferior", "left": "anterior", "right": "posterior"}
        for shape in content["shapes"]:
            marks.add_labelled(" ".join(words.get(w, w) for w in shape["label"].lower().split()), shape["points"][0])
    elif "markups" in content:
        controls = [point for markup in content["markups"] for point in markup.get("controlPoints", [])]
        stated = [text for point in controls if (text := point.get("description", "")).startswith(SPACING)]
        spacing = np.array(stated[0].removeprefix(SPACING).split(), float) if stated else spacing
        for markup in content["markups"]:
            placed = [p for p in markup.get("controlPoints", []) if p.get("positionStatus", "defined") == "defined"]
            sign = -1 if markup.get("coordinateSystem") == "RAS" else 1
            pixels = [np.array(point["position"][:2], float) * sign / spacing for point in placed]
            if markup["type"] == "ClosedCurve" and len(placed) > 3:
                marks.contours[placed[0]["label"].split()[0].upper()] = np.array(pixels)
            elif markup["type"] == "Fiducial":
                for point, xy in zip(placed, pixels):
                    marks.add_labelled(point["label"], xy)
    else:
        for level, own in content.get("landmarks", content).items():
            for name, xy in own.items():
                if xy is not None:
                    marks.add(level, name, xy)
        marks.contours = {
            level: np.array(xy, float).reshape(-1, 2) for level, xy in content.get("contours", {}).items()
        }
