"""The three analyses of a scan, for the callers that treat them alike: batches, the demo and Slicer."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from spinedegen.images.image import Image
from spinedegen.images.read import read_image


@dataclass(frozen=True)
class Analysis:
    name: str
    package: str  # with the modules analysis, report and sample
    want: str  # the series to choose in a DICOM study
    options: tuple[str, ...]  # the arguments of `analyze` that a table of cases may give
    sample_file: str

    def read(
        self, source: Path | Sequence[Path], mm_per_pixel: float | None = None, series: str | None = None
    ) -> Image:
        return read_image(source, mm_per_pixel, series=series, want=self.want)

    def analyze(self, image: Image | None, **options: Any) -> Any:
        return self._module("analysis").analyze(image, **options)

    def write(self, result: Any, out: Path | str, **options: Any) -> None:
        self._module("report").write_result(result, out, **options)

    def sample(self) -> Image:
        """A generated image. It shows no patient."""
        return self._module("sample").generate().image

    def write_sample(self, folder: Path) -> Path:
        image = self.sample()
        sitk.WriteImage(
            replace(image, grid=image.file_grid).to_itk(),
            str(folder / self.sample_file),
            useCompression=True,
            compressionLevel=1,
        )
        return folder / self.sample_file

    def _module(self, name: str) -> Any:
        return importlib.import_module(f"spinedegen.{self.package}.{name}")


ANALYSES = {
    "discs": Analysis("discs", "discs", "sagittal T2", ("labels", "lowest_level"), "lumbar_t2.nrrd"),
    "xray": Analysis("xray", "radiographs", "lateral view", ("landmarks", "posture"), "cervical_film.nrrd"),
    "knee": Analysis("knee", "bones", "knee", ("labels",), "knee_mri.nrrd"),
}
