"""Discs in the scene, and their corrections."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spinedegen.analyses import ANALYSES
from spinedegen.discs import convention, editing, shape_model
from spinedegen.discs.analysis import LEVEL_DOUBTS, measure
from spinedegen.discs.labels import GRADE_COLOURS, boxes_by_label, label_named
from spinedegen.discs.labels import segments as describe
from spinedegen.discs.levels import LUMBOSACRAL, name_discs
from spinedegen.discs.report import histogram_chart
from spinedegen.discs.result import Disc, DiscResult
from spinedegen.discs.segment import UNCERTAIN
from spinedegen.errors import InputError
from spinedegen.images.image import Image
from SpineDegenerationLib import display, segments
from SpineDegenerationLib.case import Case
from SpineDegenerationLib.segmentation_logic import NODE, ROLE, SegmentationLogic
from SpineDegenerationLib.volumes import Source

FITTED, DEFORMED = "Fitted disc", "Deformed disc"
BESIDE_MM = 65


class DiscDegenerationLogic(SegmentationLogic):
    """Discs go by their number from the lowest. Each correction returns the new result.

    A case's choices are `anchor` (a disc's number and level), whether the user `named` it, the grade
    `overrides`, and the network's `doubts` about the levels.
    """

    analysis = ANALYSES["discs"]
    labelNamed = staticmethod(label_named)

    def disc(self, number: int) -> Disc:
        result = self.result or self.measure()
        if not (found := [disc for disc in result.discs if disc.number == number]):
            raise InputError(f"There is no disc {number}.")
        return found[0]

    def showDisc(self, number: int) -> None:
        """Jump the views to a disc, and plot its histogram."""
        disc, case = self.disc(number), self.requireCase()
        display.jumpTo(self.source, self._placed(disc.frame.origin))
        if chart := histogram_chart(disc):
            display.showChart(case, chart)
        else:
            case.remove("Chart")

    def showShape(self, number: int, weights: Sequence[float]) -> None:
        """In 3D, beside the spine: the disc's fitted shape, and that shape with other first modes."""
        disc, case = self.disc(number), self.requireCase()
        if disc.mesh is None or disc.shape_weights is None:
            raise InputError(disc.reasons["shape_modes"])
        model = shape_model.ShapeModel.from_arrays(self.modelsOf(case).arrays(shape_model.FILE))
        changed = model.placed_like(np.append(weights, disc.shape_weights[len(weights) :]), disc.mesh.points)
        for step, (role, mesh, grade) in enumerate(((FITTED, disc.mesh, disc.pfirrmann), (DEFORMED, changed, None)), 1):
            moved = replace(mesh, points=mesh.points + step * BESIDE_MM * disc.frame.axes[:, 0])
            display.showMesh(case, role, self.source, moved, np.multiply(GRADE_COLOURS[grade], 255))

    def nameLevel(self, number: int, level: str) -> DiscResult:
        """The other discs follow."""
        self.disc(number)
        name_discs([disc.number for disc in self.result.discs], (number, level))
        return self._choose(anchor=[number, level], named=True, doubts=[])

    def overrideGrade(self, number: int, grade: int | None) -> DiscResult:
        """The model's grade is kept beside it. None goes back to the model's."""
        if grade not in (None, 1, 2, 3, 4, 5):
            raise InputError("A Pfirrmann grade is 1 to 5.")
        overrides = dict(self.requireCase()["choices"]["overrides"]) | {self.disc(number).number: grade}
        return self._choose(overrides=sorted((n, own) for n, own in overrides.items() if own))

    def addDisc(self, worldRas: Sequence[float]) -> DiscResult:
        case, source = self.requireCase(), self.source
        point = source.fromWorld(worldRas)
        return self._edited(editing.add_disc(source.image, self._inScene(case, source), point, self.modelsOf(case)))

    def deleteDisc(self, number: int) -> DiscResult:
        """For a false disc: those above it move down, unless a real one fits in the gap."""
        case = self.requireCase()
        return self._edited(editing.delete_disc(self._inScene(case, self.source), number))

    def _edited(self, edit: editing.Edit) -> DiscResult:
        case = self.requireCase()
        choices, moved = case["choices"], edit.renumbered
        anchor, doubts = choices["anchor"], choices["doubts"]
        if choices["named"]:  # the names stay with the nearest disc that is left
            levels = name_discs(list(moved), tuple(anchor))
            nearest = min(levels, key=lambda n: abs(n - anchor[0]))
            anchor = [moved[nearest], levels[nearest]]
        elif moved[min(moved)] != min(moved):
            doubts = [UNCERTAIN]
        self._writeLabels(case, self.source, edit.labels)
        return self._choose(
            anchor=anchor, doubts=doubts, overrides=[(moved[n], g) for n, g in choices["overrides"] if n in moved]
        )

    def _choose(self, **choices: Any) -> DiscResult:
        case = self.requireCase()
        case.update(choices=case["choices"] | choices)
        return self.measure()

    def _placed(self, point: Any) -> Any:
        """A picture that faces right is measured as its mirror image."""
        return point * [1, -1, 1] if self.result.mirrored else point

    def _writeEditable(self, case: Case, source: Source, content: Mapping[str, Any], editable: Image) -> None:
        discs = {disc["label"] - convention.DISC: disc for disc in content["discs"]}
        anchor = next(([n, disc["level"]] for n, disc in discs.items() if disc["level"]), None)
        overrides = [(n, disc["pfirrmann_override"]) for n, disc in discs.items() if disc["pfirrmann_override"]]
        doubts = [warning for warning in content["warnings"] if warning in LEVEL_DOUBTS]
        named = anchor not in (None, [1, LUMBOSACRAL])
        case.update(choices={"anchor": anchor, "named": named, "overrides": overrides, "doubts": doubts})
        self._writeLabels(case, source, editable)

    def _writeLabels(self, case: Case, source: Source, labels: Image) -> None:
        node, listed = case.node(ROLE, NODE), describe(list(boxes_by_label(labels.array)), {}, {})
        segments.writeLabels(node, source, labels, listed, label_named)
        for segment in listed:
            if segment.label <= convention.DISC:
                node.GetDisplayNode().SetSegmentOpacity3D(segment.id, 0.3)
        node.GetDisplayNode().SetOpacity2DFill(0.2)
        if min(labels.grid.shape) > 1:
            segments.showSurfaces(node)

    def _measure(self, case: Case, source: Source, labels: Image) -> DiscResult:
        choices = case["choices"]
        anchor = choices["anchor"] and tuple(choices["anchor"])
        result = measure(source.image, labels, anchor, self.modelsOf(case), overrides=dict(choices["overrides"]))
        return replace(result, warnings=(*choices["doubts"], *result.warnings, *self._ignored(case, "Disc 3")))

    def _show(self, case: Case, source: Source, result: DiscResult) -> None:
        segments.describeSegments(case.nodes(ROLE)[0], result.segments, label_named)
        for role in (FITTED, DEFORMED):
            case.remove(role)
