"""The logic of the modules whose editable result is a segmentation."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from spinedegen.images.image import Image
from spinedegen.images.segmentation import labels_for, read_labels
from spinedegen.reports.folder import SEGMENTATION
from SpineDegenerationLib import segments
from SpineDegenerationLib.case import Case
from SpineDegenerationLib.logic import AnalysisLogic
from SpineDegenerationLib.volumes import Source

ROLE, NODE = "Segmentation", "vtkMRMLSegmentationNode"


class SegmentationLogic(AnalysisLogic):
    labelNamed: segments.LabelNamed

    @property
    def segmentationNode(self) -> Any:
        return next(iter(self.requireCase().nodes(ROLE)), None)

    def labelsOf(self, node: Any, source: Source) -> Image:
        return segments.readLabels(node, source, segments.labelsById(node, self.labelNamed))

    def _inScene(self, case: Case, source: Source) -> Image:
        """Empty if the user deleted the node."""
        nodes = case.nodes(ROLE)
        return (
            self.labelsOf(nodes[0], source)
            if nodes
            else Image(np.zeros(source.grid.shape, np.uint8), source.image.grid)
        )

    def _ignored(self, case: Case, example: str) -> tuple[str, ...]:
        names = [name for node in case.nodes(ROLE) for name in segments.unknownSegments(node, self.labelNamed)]
        return (f"Not measured: {', '.join(names)}. To include a segment, name it like '{example}'.",) * bool(names)

    def _call(self, source: Source, options: dict[str, Any]) -> Callable[..., Any]:
        if hasattr(given := options.get("labels"), "GetSegmentation"):
            options = options | {"labels": self.labelsOf(given, source)}
        return super()._call(source, options)

    def _editableOf(self, result: Any) -> Image:
        return result.labels

    def _readEditable(self, folder: Path, source: Source) -> Image:
        return labels_for(read_labels(folder / SEGMENTATION, self.labelNamed), source.image)

    def _edits(self, case: Case, labels: Image) -> tuple[Any, Any]:
        if not labels.array.any():
            return np.zeros(0), case["choices"]
        if np.linalg.det(labels.grid.axes) > 0:  # Slicer reverses such a volume's slices when it reopens the scene
            labels = labels[::-1, :, :]
        used = labels.cropped(0)
        return used.array, [case["choices"], labels.grid.to_index(used.grid.corners).round().astype(int).tolist()]
