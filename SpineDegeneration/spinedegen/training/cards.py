"""The card that goes with each folder of models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spinedegen import modelset
from spinedegen.reports.folder import replacing, write_json


def write_card(
    folder: Path,
    subject: str,
    data: Sequence[Mapping[str, str]] = (),
    command: str = "",
    scores: Mapping[str, Any] | None = None,
) -> modelset.ModelSet:
    """List the folder's model files as they are now."""
    files = sorted(p for p in folder.iterdir() if p.suffix in (".onnx", ".npz"))
    confirmed = all(credit["terms"] != "not stated" for credit in data)
    card = {
        "format": modelset.FORMAT,
        "subject": subject,
        "terms": "research use" if confirmed else "research use; data terms not confirmed",
        "data": data,
        "command": command,
        "scores": scores or {},
        "files": {path.name: modelset.checksum(path) for path in files},
    }
    with replacing(folder / modelset.CARD) as path:
        write_json(path, card)
    return modelset.ModelSet(folder)
