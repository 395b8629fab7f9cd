"""The panel of SpineOA."""

import tempfile
from pathlib import Path
from typing import Any

import PIL.Image
import qt
import slicer
from slicer.i18n import tr as _

from spinedegen.bones.report import write_bone
from spinedegen.bones.result import PAINTS
from SpineDegenerationLib.panel import AnalysisPanel, fillChoices
from SpineOALib.logic import SpineOALogic

MAP_PIXELS = 128


class SpineOAWidget(AnalysisPanel):
    logicClass = SpineOALogic
    inputTypes = ["vtkMRMLScalarVolumeNode", "vtkMRMLLabelMapVolumeNode", "vtkMRMLSegmentationNode"]

    def connectOwn(self) -> None:
        ui, self.encoded, self._pictured = self.ui, None, None
        self.bones = [(ui.boneSelector, ui.boneBox), (ui.referenceSelector, ui.referenceBox)]
        for selector, _box in self.bones:
            selector.setMRMLScene(slicer.mrmlScene)
            self.on(selector, "currentNodeIDChanged(QString)", lambda: None)
        self.on(ui.paintBox, "activated(int)", lambda: self.logic.paint(list(PAINTS)[ui.paintBox.currentIndex]))
        self.onClicked(
            editButton=self.onEditSegments,
            earlierButton=self.onEarlier,
            encodeButton=self.onEncode,
            exportMapButton=self.onExportMap,
        )

    def onEarlier(self) -> None:
        if folder := self.chooseFolder(_("The result of this knee's earlier visit")):
            self.logic.compareWith(folder)

    def onEncode(self) -> None:
        chosen = []
        for selector, box in self.bones:
            chosen += [
                selector.currentNode(),
                selector.currentNode().GetSegmentation().GetNthSegmentID(box.currentIndex),
            ]
        self.encoded = None
        self.encoded = self.logic.encodeSegment(*chosen, vertebral_body=self.ui.bodyCheckBox.checked)

    def onExportMap(self) -> None:
        if self.encoded and (folder := self.chooseFolder(_("Export the map to"))):
            write_bone(self.encoded, folder)

    def refreshOwn(self, result: Any) -> None:
        ui = self.ui
        self.offer(_("Analyse a scan first.") * (self.logic.case is None), ui.editButton)
        self.offer(_("Analyse a scan first.") * (result is None), ui.paintBox, ui.earlierButton)
        paints = list(PAINTS)[: 3 if result and result.earlier else 2]
        fillChoices(
            ui.paintBox, [PAINTS[name][0] for name in paints], PAINTS[self.logic.case["paint"]][0] if result else ""
        )
        for selector, box in self.bones:
            own = selector.currentNode() and selector.currentNode().GetSegmentation()
            fillChoices(box, [own.GetSegment(id).GetName() for id in own.GetSegmentIDs()] if own else [])
        self.offer(
            _("Choose a segment and a reference.") * (not ui.boneBox.count or not ui.referenceBox.count),
            ui.encodeButton,
        )
        self.offer(_("Make a map first.") * (self.encoded is None), ui.exportMapButton)
        ui.mapsLabel.visible = result is not None
        if result is not None and result is not self._pictured:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "maps.png")
                PIL.Image.fromarray(self.logic.mapPictures()).resize((3 * MAP_PIXELS, MAP_PIXELS)).save(path)
                ui.mapsLabel.setPixmap(qt.QPixmap(str(path)))
        self._pictured = result
