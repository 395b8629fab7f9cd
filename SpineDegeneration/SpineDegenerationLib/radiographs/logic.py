"""A radiograph's landmarks in the scene, their corrections, and forecasts from them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from spinedegen.analyses import ANALYSES
from spinedegen.errors import InputError
from spinedegen.growth.forecast import Forecast, forecast
from spinedegen.growth.model import GrowthModel
from spinedegen.images.read import with_scale
from spinedegen.radiographs import anatomy, editing
from spinedegen.radiographs.analysis import as_picture, check_fit, measure, with_course
from spinedegen.radiographs.balance import NO_SCALE, POSTURES, UPRIGHT
from spinedegen.radiographs.film import Film
from spinedegen.radiographs.landmark_files import Marks, read_marks
from spinedegen.radiographs.locate import UNCERTAIN, Findings, complete
from spinedegen.radiographs.result import XrayResult
from spinedegen.radiographs.visits import FOLLOWED
from spinedegen.reports.drawing import Chart
from spinedegen.reports.folder import LANDMARKS
from SpineDegenerationLib import display, requirements
from SpineDegenerationLib.case import Case
from SpineDegenerationLib.logic import AnalysisLogic
from SpineDegenerationLib.radiographs import markups
from SpineDegenerationLib.volumes import Source


class SpineDegenerationLogic(AnalysisLogic):
    """Each correction returns the new result."""

    analysis = ANALYSES["xray"]

    def read(self, node: Any, options: Mapping[str, Any] | None) -> Source:
        source = super().read(node, options)
        return replace(source, image=as_picture(source.image))

    def editableNodes(self) -> list[Any]:
        case = self.case
        return case.nodes(markups.LANDMARKS) + case.nodes(markups.CONTOUR) if case else []

    def update(self) -> XrayResult:
        """Measure again without reading the film: fast enough to follow a drag."""
        return self._measureWith(self.requireCase(), self.source)

    def unlockContours(self, unlocked: bool) -> None:
        """They start locked, as they would catch drags that are meant for the corners."""
        for node in self.requireCase().nodes(markups.CONTOUR):
            node.SetLocked(not unlocked)
            node.GetDisplayNode().SetGlyphScale(0.8 if unlocked else 0.3)

    def acceptContours(self) -> XrayResult:
        """Also measure the contours that the network was unsure of, as they now stand."""
        case = self.requireCase()
        case.update(findings=case["findings"] | {"uncertain_contours": []})
        return self.update()

    def shiftLevels(self, by: int) -> XrayResult:
        """Positive names each vertebra one lower down: C3 becomes C4."""
        case = self.requireCase()
        contours = [
            (node, editing.shifted_level(node.GetAttribute(markups.LEVEL), by)) for node in case.nodes(markups.CONTOUR)
        ]
        self._relabel(lambda level, name: f"{editing.shifted_level(level, by)} {name}")
        for node, level in contours:
            markups.nameContour(node, level)
        implants = {editing.shifted_level(level, by): kinds for level, kinds in case["findings"]["implants"].items()}
        uncertain = [editing.shifted_level(level, by) for level in case["findings"]["uncertain_contours"]]
        case.update(findings=asdict(Findings(implants=implants, uncertain_contours=uncertain)))
        return self.update()

    def flipFacing(self) -> XrayResult:
        self._relabel(lambda level, name: f"{level} {editing.flipped_point(name)}")
        return self.update()

    def setPosture(self, posture: str) -> XrayResult:
        if posture not in POSTURES:
            raise InputError(f"The posture must be one of {', '.join(POSTURES)}.")
        return self._withOptions(posture=posture)

    def setScale(self, mmPerPixel: float | None) -> XrayResult:
        """None goes back to the header's."""
        if mmPerPixel is not None:
            with_scale(self.source.image, mmPerPixel)
        return self._withOptions(mm_per_pixel=mmPerPixel)

    def calibrate(self, startRas: Sequence[float], endRas: Sequence[float], lengthMm: float) -> XrayResult:
        """From the ends of an object of known length, in world coordinates."""
        source = self.source
        step = markups.pixelAt(source, endRas) - markups.pixelAt(source, startRas)
        pixels = float(np.hypot(step[0], step[1] * source.image.grid.spacing[1] / source.image.grid.spacing[2]))
        if pixels < 10:
            raise InputError("The ruler's ends are too close together.")
        return self.setScale(lengthMm / pixels)

    def missingPoints(self, region: str) -> list[tuple[str, str]]:
        """What there is to place in a region of `editing.REGIONS`. A film without a result gets an empty one."""
        if self.case is None:
            source = self.read(self.inputNode, None)
            Film.of(source.image)
            self._adopt(
                source,
                {"vertebrae": [], "warnings": [], "hidden_levels": [], "uncertain_contours": [], "posture": UPRIGHT},
                Marks(),
                {},
            )
        return editing.missing_points(markups.readMarks(self.requireCase(), self.source).points, region)

    def placePoint(self, level: str, name: str, worldRas: Sequence[float]) -> XrayResult:
        """A vertebra whose corners are then complete gets its contour from the network."""
        case, source, given = self.requireCase(), self.source, Marks()
        given.add(level, name, markups.pixelAt(source, worldRas))
        check_fit(given, source.image)
        markups.placePoint(case, source, level, name, given.points[level][name])
        findings, marks = Findings(**case["findings"]), markups.readMarks(case, source)
        findings.confidence.pop(level, None)
        if level not in marks.contours and anatomy.corners_of(level, marks.points[level]) is not None:
            requirements.ensure(requirements.NETWORKS)
            film = Film.of(source.image)
            own = Marks({level: marks.points[level]}).mapped(lambda xy: xy * [1, film.aspect])
            seen = complete(film, own, self.modelsOf(case))
            findings.implants |= seen.implants
            findings.uncertain_contours += seen.uncertain_contours
            if level in own.contours:
                markups.addContour(case, source, level, own.contours[level] / [1, film.aspect])
        case.update(findings=asdict(findings))
        return self.update()

    def addEarlier(self, node: Any, yearsAgo: float) -> XrayResult:
        """An analysed film of the same patient. Adding it again changes its time."""
        case, other = self.requireCase(), Case.find(self.moduleName, node)
        if other is None or other.state is case.state:
            raise InputError("Choose another film of this patient, and analyse it first.")
        earlier = (case["earlier"] or {}) | {other["uid"]: yearsAgo}
        with_course(self.result or self.measure(), self._visits(earlier))
        case.update(earlier=earlier)
        return self.update()

    def clearEarlier(self) -> XrayResult:
        self.requireCase().update(earlier={})
        return self.update()

    def forecast(
        self,
        level: str,
        age: float | None = None,
        *,
        ownThreshold: bool = False,
        model: Path | str | None = None,
        **options: Any,
    ) -> Forecast:
        """From a vertebra's index and earlier films. `ownThreshold` is 10 mm over its width."""
        result = self.measure() if self.isStale() else self.result
        vertebra = next((own for own in result.vertebrae if own.level == level and own.ori is not None), None)
        if vertebra is None:
            raise InputError(f"{level} has no osteophyte index on this film.")
        if ownThreshold and vertebra.width_mm is None:
            raise InputError(NO_SCALE)
        region = "cervical" if level in anatomy.CERVICAL else "lumbar"
        earlier = [
            (row["years_ago"], row["ori"])
            for row in result.course
            if row["level"] == level and row["years_ago"] and row["ori"] is not None
        ]
        growth = GrowthModel.load(model, region) if model else region
        return forecast(
            growth, vertebra.ori, age, earlier=earlier, width_mm=vertebra.width_mm if ownThreshold else None, **options
        )

    def showChart(self, chart: Chart) -> Any:
        return display.showChart(self.requireCase(), chart)

    def _visits(self, earlier: Mapping[str, float]) -> list[tuple[float, Mapping[str, Any]]]:
        others = [other for other in Case.all(self.moduleName) if other["uid"] in earlier] if earlier else []
        return [(earlier[other["uid"]], {"analysis": "xray", "vertebrae": other["followed"] or []}) for other in others]

    def _withOptions(self, **options: Any) -> XrayResult:
        case = self.requireCase()
        case.update(options=case["options"] | options)
        return self._measureWith(case, self.read(case.input, case["options"]))

    def _relabel(self, rename: Any) -> None:
        for node in self.requireCase().nodes(markups.LANDMARKS):
            labels = [rename(level, name) for level, name in markups.labelsOf(node)]
            with slicer.util.NodeModify(node):
                for n, label in enumerate(labels):
                    node.SetNthControlPointLabel(n, label)

    def _editableOf(self, result: XrayResult) -> Marks:
        return result.marks

    def _readEditable(self, folder: Path, source: Source) -> Marks:
        return read_marks(folder / LANDMARKS, source.image.grid.spacing[:0:-1])

    def _writeEditable(self, case: Case, source: Source, content: Mapping[str, Any], editable: Marks) -> None:
        findings = Findings(
            {own["level"]: own["confidence"] for own in content["vertebrae"]},
            {own["level"]: own["implants"] for own in content["vertebrae"] if own["implants"]},
            content["hidden_levels"],
            [warning for warning in content["warnings"] if warning in UNCERTAIN.values()],
            content["uncertain_contours"],
        )
        scale = {"mm_per_pixel": content["mm_per_pixel"]} if content.get("scale_source") == "user" else {}
        case.update(findings=asdict(findings), options=scale | case["options"] | {"posture": content["posture"]})
        markups.writeMarks(case, source, editable)

    def _inScene(self, case: Case, source: Source) -> Marks:
        return markups.readMarks(case, source)

    def _edits(self, case: Case, marks: Marks) -> tuple[Any, Any]:
        places = [np.zeros(2), *(xy for own in marks.points.values() for xy in own.values()), *marks.contours.values()]
        return np.vstack(places).round(2) + 0.0, [
            {level: list(own) for level, own in marks.points.items()},
            list(marks.contours),
            case["findings"]["uncertain_contours"],
        ]

    def _measure(self, case: Case, source: Source, marks: Marks) -> XrayResult:
        check_fit(marks, source.image)
        result = measure(
            source.image, marks, self.modelsOf(case), Findings(**case["findings"]), case["options"]["posture"]
        )
        return with_course(result, self._visits(case["earlier"] or {}))

    def _show(self, case: Case, source: Source, result: XrayResult) -> None:
        markups.showOverlay(case, source, result)
        rows = (vertebra.to_dict() for vertebra in result.vertebrae)
        case.update(followed=[{name: row[name] for name in ("level", *FOLLOWED)} for row in rows])
