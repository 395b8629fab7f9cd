"""Remake the manual's pictures from the generated samples: python Testing/screenshots.py [FOLDER]."""

import sys
from pathlib import Path

import numpy as np
import PIL.Image

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / name) for name in ("SpineDegeneration", "DiscDegeneration", "SpineOA")]

from standin import application, strict_qt  # noqa: E402
from standin.views import slice_view, three_d_view  # noqa: E402

HEIGHT = 760


def shoot(module, orientation, towards, prepare):
    import slicer

    slicer.mrmlScene.Clear(0)
    three_d_view()
    panel = slicer.util.getModuleWidget(module)
    panel.logic.analyze(volume := panel.logic.loadSample())
    panel.enter()
    view = slice_view().show(volume, orientation, (560, HEIGHT))
    prepare(panel)
    frame = strict_qt.unwrap(panel.parent)
    frame.setFixedSize(620, HEIGHT)
    for _ in range(5):
        strict_qt.process_events()
    parts = [_pixels(frame), view.pixels()]
    if towards:
        parts.append(three_d_view().show(towards, (440, HEIGHT)).pixels())
    return PIL.Image.fromarray(np.hstack(parts))


def _pixels(widget):
    image = widget.grab().toImage().convertToFormat(strict_qt.QtGui.QImage.Format_RGBA8888)
    return np.frombuffer(image.bits().asstring(image.byteCount()), np.uint8).reshape(image.height(), -1, 4)[..., :3]


if __name__ == "__main__":
    application.start()
    out = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "Resources" / "Screenshots"
    shoot("DiscDegeneration", "Sagittal", (1, 0.3, 0), lambda panel: panel.ui.resultTable.selectRow(3)).save(
        out / "discs.png"
    )
    shoot("SpineDegeneration", "Axial", None, lambda panel: None).save(out / "xray.png")
    shoot(
        "SpineOA", "Sagittal", (0.6, -1, 0.2), lambda panel: panel.attempt(lambda: panel.logic.paint("distance_mm"))
    ).save(out / "knee.png")
