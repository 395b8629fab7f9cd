"""Prepared training data and checkpoints on disk, never half written."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from spinedegen.arrays import Array
from spinedegen.reports.folder import replacing


def save_arrays(path: Path, **arrays: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        np.savez_compressed(partial, **arrays)


def pack_pictures(pictures: Array | list[Array]) -> dict[str, Array]:
    """8-bit pictures as fine JPEGs, which keeps a prepared set small enough to copy to a GPU machine."""
    buffer, ends = io.BytesIO(), []
    for picture in pictures:
        PIL.Image.fromarray(picture).save(buffer, "JPEG", quality=94)
        ends.append(buffer.tell())
    return {"jpeg": np.frombuffer(buffer.getvalue(), np.uint8), "jpeg_ends": np.array(ends)}


def unpack_pictures(arrays: Any) -> list[Array]:
    parts = np.split(arrays["jpeg"], arrays["jpeg_ends"][:-1])
    return [np.asarray(PIL.Image.open(io.BytesIO(part.tobytes()))) for part in parts]
