"""The TOML file that lists a folder's data sets. See docs/training.md."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from spinedegen.errors import InputError
from spinedegen.images.read import PICTURES, VOLUMES

Sets: TypeAlias = dict[str, dict[str, Any]]


def read_sets(root: Path, file: Path | None, default: Sets) -> Sets:
    """The sets of `file` or `root`/sets.toml. A path that starts with ./ is beside that file."""
    file = file or root / "sets.toml"
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    if file == root / "sets.toml" and not file.exists():
        return default
    try:
        sets = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file.name} is not valid TOML: {error}") from error
    for name, spec in sets.items():
        if not isinstance(spec, dict):
            raise InputError(f"{file.name}: {name} must stand under a set's [name].")
        spec.update({k: file.parent.resolve() / v for k, v in spec.items() if str(v).startswith("./")})
    return sets


def credits(sets: Sets) -> list[dict[str, str]]:
    return [
        {"set": name, "source": spec.get("source", "not stated"), "terms": spec.get("terms", "not stated")}
        for name, spec in sets.items()
        if spec.get("train", True)
    ]


def matching(root: Path, name: str, pattern: str) -> list[Path]:
    paths = sorted(p for p in root.glob(pattern) if p.name.lower().endswith((*PICTURES, *VOLUMES, ".dcm")))
    if not paths:
        raise InputError(f"Set {name}: no image matches {root / pattern}.")
    return paths


def existing(root: Path, files: Mapping[str, str]) -> dict[str, str]:
    return {key: name for key, name in files.items() if (root / name).exists()}


def stem(path: Path | str) -> str:
    return Path(Path(path).name.removesuffix(".gz")).stem
