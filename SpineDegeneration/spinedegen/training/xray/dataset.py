"""The folder layout of radiograph training data. See docs/training.md."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.images.read import read_image
from spinedegen.radiographs.anatomy import LEVELS
from spinedegen.radiographs.film import Film
from spinedegen.radiographs.landmark_files import Marks, read_marks
from spinedegen.tables import read_table
from spinedegen.training.sets import Sets, existing, matching, read_sets, stem


@dataclass
class Case:
    set_name: str
    subject: str
    image: Path
    train: bool
    negative: bool  # not a lateral spine film
    marks: Marks = field(default_factory=Marks)
    c2_top: dict[str, Array] = field(default_factory=dict)  # the upper corners of C2's body
    boxes: dict[str, Array] = field(default_factory=dict)  # level → x0, y0, x1, y1
    faces_right: bool = False  # known from the landmarks, where there are any
    new_bone: dict[str, bool] = field(default_factory=dict)  # level → whether it has a syndesmophyte

    def film(self) -> Film:
        return Film.of(read_image(self.image))


def read_cases(root: Path, sets_file: Path | None) -> tuple[list[Case], Sets]:
    if (root / "datasets-PNG").is_dir():
        default = {"images": "datasets-PNG/**/*", "markups": "datasets-JSON", "source": "CSXA", "terms": "CC BY 4.0"}
    else:
        names = {"landmarks": "landmarks.csv", "markups": "landmarks", "findings": "findings.csv", "cases": "cases.csv"}
        default = {"images": "images/*", **existing(root, names)}
    sets = read_sets(root, sets_file, {"data": default})
    return [case for name, spec in sets.items() for case in _read_set(root, name, spec)], sets


def _read_set(root: Path, name: str, spec: dict) -> list[Case]:
    def rows(key: str, *columns: str) -> dict[str, list]:
        by_image = defaultdict(list)
        for row in read_table(root / spec[key], ["image", *columns]) if key in spec else []:
            by_image[stem(row.text("image"))].append(row)
        return by_image

    landmarks, added = (rows(key, "level", "point", "x", "y") for key in ("landmarks", "more_landmarks"))
    boxes, sacra = rows("boxes", "from_top", "x0", "y0", "x1", "y1"), rows("sacra", "s1_from_top", "facing")
    findings, listed = rows("findings", "level", "syndesmophyte"), rows("cases", "subject")
    files = {p.name.split(".")[0]: p for p in (root / spec["markups"]).rglob("*.json")} if "markups" in spec else {}
    cases = []
    for path in matching(root, name, spec["images"]):
        key = stem(path)
        subject = listed[key][0].text("subject") if listed[key] else f"{name}-{key}"
        case = Case(name, subject, path, spec.get("train", True), spec.get("kind") == "not-a-spine-film")
        if key in files:
            case.marks = read_marks(files[key], np.ones(2))
        for row in landmarks[key] + added[key]:
            if row.text("level").upper() == "C2" and row.text("point").startswith("superior"):
                case.c2_top[row.text("point")] = np.array([row.required("x"), row.required("y")])
            else:
                case.marks.add_row(row)
        for sacrum in sacra[key]:
            case.faces_right = sacrum.text("facing").lower() == "right"
            for row in boxes[key]:
                if (above := int(sacrum.required("s1_from_top") - row.required("from_top"))) in range(len(LEVELS)):
                    case.boxes[LEVELS[-1 - above]] = np.array([row.required(c) for c in ("x0", "y0", "x1", "y1")])
        case.new_bone = {row.text("level").upper(): row.flag("syndesmophyte", False) for row in findings[key]}
        cases.append(case)
    return cases
