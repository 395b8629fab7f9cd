"""The generated samples of the demo, Slicer's Sample Data and the self-tests. None shows a patient."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from spinedegen.images.image import Image


@dataclass(frozen=True)
class Sample:
    module: str  # has a function `generate`
    file: str

    def image(self) -> Image:
        return importlib.import_module(self.module).generate().image

    def write(self, folder: Path) -> Path:
        sitk.WriteImage(self.image().to_itk(), str(folder / self.file), useCompression=True)
        return folder / self.file


SAMPLES = {
    "discs": Sample("spinedegen.discs.sample", "lumbar_t2.nrrd"),
    "xray": Sample("spinedegen.radiographs.sample", "cervical_film.nrrd"),
    "knee": Sample("spinedegen.bones.sample", "knee_mri.nrrd"),
}
