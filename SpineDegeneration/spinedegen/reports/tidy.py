"""Any analysis's result.json as rows of level, measurement and value."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from spinedegen.errors import InputError
from spinedegen.reports.folder import FORMAT, RESULT

WHOLE_CASE = ("side", "oa_probability", "shape_score")
NOT_MEASUREMENTS = ("level", "label", "centre_lps_mm")


def read_result(folder: Path) -> dict[str, Any]:
    try:
        content = json.loads((folder / RESULT).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{folder / RESULT} is damaged.") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{folder / RESULT} is not a result of this version of SpineDegeneration.")
    return content


def tidy_rows(result: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The level is empty for the whole case. A list of numbers becomes name_1, name_2, …; nulls are kept."""
    whole = {name: result[name] for name in WHOLE_CASE if name in result} | result.get("measurements", {})
    groups = [("", whole)] + [
        (part["level"] or f"label {part['label']}", part)
        for key in ("discs", "segments", "vertebrae")
        for part in result.get(key, [])
    ]
    for level, values in groups:
        for name, value in values.items():
            if name in NOT_MEASUREMENTS:
                continue
            if isinstance(value, list | tuple) and not all(isinstance(item, str) for item in value):
                yield from ({"level": level, "measurement": f"{name}_{n}", "value": v} for n, v in enumerate(value, 1))
            else:
                yield {
                    "level": level,
                    "measurement": name,
                    "value": "; ".join(value) if isinstance(value, list) else value,
                }
