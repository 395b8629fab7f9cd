"""The folder layout of bone training data. See docs/training.md."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spinedegen.bones.convention import BONES
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from spinedegen.images.segmentation import read_labels
from spinedegen.tables import Row, read_table
from spinedegen.training.sets import Sets, existing, matching, read_sets, stem

OSTEOARTHRITIS_GRADE = 2


@dataclass(frozen=True)
class Case:
    set_name: str
    subject: str
    labels: tuple[Path, ...]  # one or more views of one knee, in one scanner frame
    image: Path | None = None
    side: str = ""
    month: float = 0.0
    kl: int | None = None
    outcome: bool | None = None
    facts: dict[str, float | str] = field(default_factory=dict)  # age, sex and bmi, where given
    use: tuple[str, ...] = ("segmenter", "classifier")
    label_values: dict[str, int] | None = None  # where they are not ours

    def read(self, view: int = 0) -> Image:
        labels = read_labels(self.labels[view])
        if self.label_values is None:
            return labels
        table = np.zeros(256, np.uint8)
        table[list(self.label_values.values())] = [BONES[name] for name in self.label_values]
        return labels.with_array(table[labels.array])


def read_cases(root: Path, sets_file: Path | None) -> tuple[list[Case], Sets]:
    default = existing(root, {"cases": "cases.csv", "visits": "visits.csv"}) or {
        "labels": "labels/*",
        "images": "images",
    }
    sets = read_sets(root, sets_file, {"data": default})
    return [case for name, spec in sets.items() if "atlas" not in spec for case in _read_set(root, name, spec)], sets


def _read_set(root: Path, name: str, spec: dict) -> list[Case]:
    use = tuple(spec.get("use", Case.use)) if spec.get("train", True) else ()
    values = spec.get("label_values")
    if values and not values.keys() <= BONES.keys():
        raise InputError(f"Set {name}: label_values takes {', '.join(BONES)}.")
    if "cases" not in spec:
        paths = matching(root, name, spec["labels"])
        images = [root / spec["image"] if "image" in spec else root / spec["images"] / p.name for p in paths]
        return [
            Case(name, stem(p), (p,), i if i.exists() else None, use=use, label_values=values)
            for p, i in zip(paths, images)
        ]
    table = root / spec["cases"]
    return [_case(row, name, table.parent, use, values) for row in read_table(table, ["subject"])]


def _case(row: Row, name: str, folder: Path, use: tuple[str, ...], values: dict[str, int] | None) -> Case:
    if not row.text("labels") and not row.text("image"):
        raise row.error("it needs a file under labels or image.")
    kl = read_grade(row)
    outcome = row.flag("outcome", False) if row.text("outcome") else None if kl is None else kl >= OSTEOARTHRITIS_GRADE
    facts: dict[str, float | str] = {key: value for key in ("age", "bmi") if (value := row.number(key)) is not None}
    if row.text("sex"):
        facts["sex"] = row.text("sex").casefold()[0]
    return Case(
        name,
        row.text("subject"),
        tuple(folder / text for key, text in row.cells.items() if key.startswith("labels") and text),
        folder / row.text("image") if row.text("image") else None,
        read_side(row),
        row.number("month") or 0.0,
        kl,
        outcome,
        facts,
        use,
        values,
    )


def read_grade(row: Row) -> int | None:
    kl = row.number("kl")
    if kl is not None and kl not in range(5):
        raise row.error(f"kl is {kl:g}. Kellgren-Lawrence grades are 0 to 4.")
    return None if kl is None else int(kl)


def read_side(row: Row) -> str:
    sides = {"": "", "l": "left", "left": "left", "r": "right", "right": "right"}
    if row.text("side").casefold() not in sides:
        raise row.error(f"side is '{row.text('side')}'. Write left or right.")
    return sides[row.text("side").casefold()]
