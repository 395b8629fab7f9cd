"""The folder layout of lumbar training data. See docs/training.md."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from spinedegen.discs.grading import FINDINGS
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.read import read_image
from spinedegen.tables import Row, read_table
from spinedegen.training.sets import credits, existing, matching, read_sets, stem

KINDS = ("all", "discs", "bodies", "none", "not-a-spine-mri")
SPIDER_COLUMNS = {
    "patient": "subject",
    "ivd_label": "disc_from_bottom",
    "pfirrman_grade": "pfirrmann",
    "disc_herniation": "herniation",
    "disc_narrowing": "narrowing",
    "disc_bulging": "bulging",
}


@dataclass(frozen=True)
class Case:
    set_name: str
    subject: str
    image: Path | None
    labels: Path | None
    kind: str  # what the labels cover
    mm_per_pixel: float | None = None
    exact_spacing: bool = True
    train: bool = True
    grades: dict[int, dict[str, int]] = field(default_factory=dict)  # by disc from the bottom
    boxes: dict[int, list[float]] = field(default_factory=dict)  # x0, y0, x1, y1

    @property
    def name(self) -> str:
        return f"{self.set_name}-{stem(self.image or self.labels or Path())}"

    def read(self) -> Image:
        assert self.image is not None
        return read_image(self.image, self.mm_per_pixel)


@dataclass(frozen=True)
class Dataset:
    cases: list[Case]
    credits: list[dict[str, str]]


def read_dataset(root: Path, sets_file: Path | None = None) -> Dataset:
    if (root / "radiological_gradings.csv").exists():
        spider = {"images": "images/*_t2*", "labels": "masks", "grades": "radiological_gradings.csv"}
        default = {**spider, "subject": r"(\d+)_", "source": "SPIDER", "terms": "CC BY 4.0"}
    else:
        names = {"labels": "labels", "cases": "cases.csv", "grades": "grades.csv", "boxes": "boxes.csv"}
        default = {"images": "images/*", **existing(root, names)}
    sets = read_sets(root, sets_file, {"data": default})
    return Dataset([case for name, spec in sets.items() for case in _read_set(root, name, spec)], credits(sets))


def _read_set(root: Path, name: str, spec: dict) -> list[Case]:
    kind = spec.get("kind", "all" if "labels" in spec else "none")
    if kind not in KINDS:
        raise InputError(f"Set {name}: kind is {json.dumps(kind)}. Use one of {', '.join(KINDS)}.")
    paths = matching(root, name, spec.get("images") or f"{spec.get('labels')}/*")
    listed = read_table(root / spec["cases"], ["subject", "image"]) if "cases" in spec else []
    by_file = {stem(Path(row.text("image"))): row for row in listed}
    grades = _by_subject(root, spec.get("grades"), ["pfirrmann"])
    boxes = _by_subject(root, spec.get("boxes"), ["x0", "y0", "x1", "y1"])
    cases = []
    for path in paths:
        row = by_file.get(stem(path), Row({}, "", 0))
        match = re.match(spec.get("subject", "(.*)"), stem(path))
        subject = row.text("subject") or spec.get("prefix", "") + (match[1] if match else stem(path))
        labels = root / spec["labels"] / path.name if "labels" in spec else None
        if labels and not labels.exists():
            raise InputError(f"Set {name}: {path.name} has no label file {labels}.")
        scale = row.number("mm_per_pixel") or row.number("scanner_mm_per_pixel") or spec.get("mm_per_pixel")
        case = Case(name, subject, path if "images" in spec else None, labels, kind, scale)
        graded = grades[subject.casefold()] if row.flag("grades_match_labels", True) else {}
        cases.append(
            replace(
                case,
                exact_spacing=row.flag("spacing_exact", True) and row.flag("square_matrix", True),
                train=spec.get("train", True),
                grades={n: _grades(r) for n, r in graded.items()},
                boxes={
                    n: [r.required(c) for c in ("x0", "y0", "x1", "y1")] for n, r in boxes[subject.casefold()].items()
                },
            )
        )
    return cases


def _by_subject(root: Path, file: str | None, columns: list[str]) -> dict[str, dict[int, Row]]:
    table: dict[str, dict[int, Row]] = defaultdict(dict)
    required = ["subject", "disc_from_bottom", *columns]
    for row in read_table(root / file, required, SPIDER_COLUMNS) if file else []:
        discs, number = table[row.text("subject").casefold()], int(row.required("disc_from_bottom"))
        if number in discs:
            raise row.error(f"disc {number} of {row.text('subject')} is listed twice.")
        if number > 0:  # SPIDER has rows numbered 0, which match no mask
            discs[number] = row
    return table


def _grades(row: Row) -> dict[str, int]:
    grades = {}
    for name in ("pfirrmann", *FINDINGS):
        value, allowed = row.number(name), range(1, 6) if name == "pfirrmann" else range(2)
        if value is not None:
            if value not in allowed:
                raise row.error(f"{name} is {value:g}. It must be {allowed[0]} to {allowed[-1]}.")
            grades[name] = int(value)
    return grades
