"""Benchmark inputs: the generated samples on the grids of real protocols, with noise, and simulated tables."""

import numpy as np

from builders import film_file, mr_series, save, simulated_visits
from spinedegen.analyses import ANALYSES
from spinedegen.growth.model import PUBLISHED
from spinedegen.images.image import Grid, Image
from spinedegen.images.read import read_image
from spinedegen.images.resample import resample

# The shape, and the field of view in mm, of a small input, a usual one, and one about ten times larger.
SCANS = {
    "discs": [((11, 256, 256), (48, 280, 280)), ((17, 512, 512), (75, 290, 290)), ((176, 640, 640), (158, 290, 290))],
    "xray": [((1, 512, 512), (0, 243, 243)), ((1, 3000, 3000), (0, 300, 300)), ((1, 8900, 8900), (0, 300, 300))],
    "knee": [((32, 256, 256), (112, 140, 140)), ((160, 384, 384), (112, 140, 140)), ((344, 826, 826), (112, 140, 140))],
}
VISITS, RATED = (1_000, 10_000, 100_000), (30, 1_000, 10_000)


def scan(name, shape, extent_mm, folder):
    drawn = ANALYSES[name].sample()
    spacing = np.divide(extent_mm, shape) + np.equal(extent_mm, 0)
    steps = drawn.grid.axes * spacing
    grid = Grid.from_axes(shape, steps, drawn.grid.corners.mean(0) - steps @ (np.array(shape) - 1) / 2)
    array, rng = resample(drawn, grid).array.astype(np.int16), np.random.default_rng(0)
    array += rng.integers(0, 16, shape, np.int16)
    return save(Image(array, grid.flat() if name == "xray" else grid), folder / f"{name}-{shape[1]}.nrrd")


def as_dicom(name, path):
    image, folder = read_image(path), path.with_name(f"{path.stem}-dicom")
    if name == "xray":
        return film_file(image.array[0], folder / "film.dcm", PixelSpacing=image.grid.spacing[1:].tolist())
    mr_series(image, folder)
    return folder


def visits(count, folder):
    own, path = simulated_visits(PUBLISHED["cervical"], count // 5, 0, 5), folder / f"visits-{count}.csv"
    np.savetxt(
        path, np.column_stack([own.patient, own.age, own.ori]), "%d,%.3f,%.4f", header="patient,age,ori", comments=""
    )
    return path


def ratings(count, folder):
    rng, path = np.random.default_rng(0), folder / f"ratings-{count}.csv"
    np.savetxt(
        path, rng.normal(20, 9, (count, 1)) + rng.normal(size=(count, 3)), "%.2f", ",", header="a,b,c", comments=""
    )
    return path
