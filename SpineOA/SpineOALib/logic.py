"""A knee's bones in the scene, and the map of any segment."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.analyses import ANALYSES
from spinedegen.bones.analysis import label_named, measure, with_earlier
from spinedegen.bones.any_bone import BoneResult, encode_bone
from spinedegen.bones.report import map_picture
from spinedegen.bones.result import PAINTS, SEGMENTS, KneeResult
from spinedegen.errors import InputError
from spinedegen.images.image import Acquisition, Image
from spinedegen.images.read import picture
from spinedegen.images.segmentation import as_labels
from spinedegen.reports.drawing import diverging
from SpineDegenerationLib import display, segments
from SpineDegenerationLib.case import Case
from SpineDegenerationLib.segmentation_logic import NODE, ROLE, SegmentationLogic
from SpineDegenerationLib.volumes import Source, addVolume


class SpineOALogic(SegmentationLogic):
    """The input is an MRI, a label map, or a segmentation whose segments are named femur, tibia and patella."""

    analysis = ANALYSES["knee"]
    labelNamed = staticmethod(label_named)

    def read(self, node: Any, options: Mapping[str, Any] | None) -> Source:
        if node.IsA(NODE):
            return segments.segmentationAsSource(node, segments.labelsById(node, label_named))
        return super().read(node, options)

    def paint(self, name: str) -> None:
        """Colour the bones by drivers, distance_mm or change_mm."""
        case, result = self.requireCase(), self.result or self.measure()
        if name not in result.paints("femur"):
            raise InputError(f"The bones can show {', '.join(result.paints('femur'))}.")
        case.update(paint=name)
        self._show(case, self.source, result)

    def compareWith(self, folder: Path | str) -> KneeResult:
        """`folder` is the exported result of this knee's earlier visit."""
        with_earlier(self.measure(), Path(folder))
        self.requireCase().update(earlier=str(folder), paint="change_mm")
        return self.measure()

    def encodeSegment(
        self, node: Any, segmentId: str, referenceNode: Any, referenceId: str, **options: Any
    ) -> BoneResult:
        """Any segment's spherical map, as a new volume. The options are those of the core's `encode_bone`."""
        own, other = (
            segments.segmentationAsSource(n, {id: 1}).image
            for n, id in ((node, segmentId), (referenceNode, referenceId))
        )
        result = encode_bone(own, 1, other, 1, **options)
        name = f"{node.GetSegmentation().GetSegment(segmentId).GetName()} spherical map"
        display.showVolume(
            addVolume(picture(result.encoded.radii, Acquisition(scale_source=None, oriented=False)), name)
        )
        return result

    def mapPictures(self) -> Any:
        """The three spherical maps side by side, as grey values."""
        return np.hstack([map_picture(own) for own in self.result.maps.values()])

    def _call(self, source: Source, options: dict[str, Any]) -> Callable[..., Any]:
        if _isLabels(source.node):
            return partial(self.analysis.analyze, None, **options | {"labels": as_labels(source.image)})
        return super()._call(source, options)

    def _writeEditable(self, case: Case, source: Source, content: Mapping[str, Any], editable: Image) -> None:
        node = case.node(ROLE, NODE)
        segments.writeLabels(node, source, editable, SEGMENTS, label_named)
        node.GetDisplayNode().SetOpacity2DFill(0.15)
        node.GetDisplayNode().SetVisibility3D(False)  # the painted bones stand there
        case.update(earlier=None)

    def _measure(self, case: Case, source: Source, labels: Image) -> KneeResult:
        result = measure(labels, self.modelsOf(case))
        result = replace(
            result,
            scan=None if _isLabels(source.node) else source.image,
            warnings=result.warnings + self._ignored(case, "Femur"),
        )
        try:
            return with_earlier(result, Path(case["earlier"])) if case["earlier"] else result
        except (InputError, OSError) as error:
            return replace(result, warnings=(*result.warnings, f"The earlier visit cannot be compared: {error}"))

    def _show(self, case: Case, source: Source, result: KneeResult) -> None:
        for bone in result.maps:
            mesh = result.mesh(bone)
            name = case["paint"] if case["paint"] in mesh.values else next(iter(PAINTS))
            display.showMesh(case, bone.capitalize(), source, mesh, diverging(mesh.values[name], PAINTS[name][1]))
        case.update(paint=name)


def _isLabels(node: Any) -> bool:
    return bool(node.IsA(NODE) or node.IsA("vtkMRMLLabelMapVolumeNode"))
