"""How large an image may be. Headers are checked before any voxel is read."""

from spinedegen.errors import InputError

MAX_VOXELS = 300_000_000  # 1024 × 1024 × 286
MAX_PIXELS = 80_000_000  # a stitched whole-spine film has about 30 million


def check_size(count: int, name: str, *, flat: bool = False) -> None:
    limit, what = (MAX_PIXELS, "pixels") if flat else (MAX_VOXELS, "voxels")
    if count > limit:
        raise InputError(f"{name} has {count:,} {what}: the limit is {limit:,}. Crop it to the anatomy.")
