import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import qt
import slicer

from builders import restored_otherwise
from spinedegen.discs.labels import label_named, segments
from spinedegen.images.image import SAGITTAL, Grid, Image
from SpineDegenerationLib import requirements, volumes
from SpineDegenerationLib import segments as adapter
from SpineDegenerationLib.job import Job
from standin import application, strict_qt


def node_ids():
    return {node.GetID() for node in slicer.util.getNodesByClass("vtkMRMLNode")}


def test_the_qt_stand_in_fails_where_pythonqt_would(user):
    ui = user("DiscDegeneration").ui
    for mistake in (
        lambda: ui.runButton.text(),
        lambda: setattr(ui.runButton, "foo", 1),
        lambda: ui.runButton.connect("clicked(int)", print),
    ):
        with pytest.raises((TypeError, AttributeError, ValueError)):
            mistake()
    qt.QTimer.singleShot(0, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        strict_qt.process_events()


@pytest.mark.parametrize("seed", range(5))
def test_volumes_and_labels_keep_their_places_under_any_pose(user, transform, seed):
    array = np.zeros((9, 12, 15), np.uint8)
    array[2:5, 3:6, 4:11], array[3:7, 7:9, 2:6] = 201, 100
    image = restored_otherwise(
        Image(array, Grid.from_axes(array.shape, SAGITTAL * [3, 1, 2], np.array([5, -40, 9]))), seed, 25
    )
    node = volumes.addVolume(image, "scan")
    source = volumes.readVolume(node)
    assert source.image.grid.matches(image.grid)
    assert np.allclose(source.toWorld(image.grid.corners[3]), image.grid.corners[3] * [-1, -1, 1])
    transform(node)
    assert np.allclose(source.fromWorld(source.toWorld(image.grid.corners[3])), image.grid.corners[3])
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    segmentation.SetAndObserveTransformNodeID(node.GetTransformNodeID())
    adapter.writeLabels(segmentation, source, image, segments([100, 201], {}, {}), label_named)
    assert np.array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, "label_201", node) > 0, image.array == 201
    )
    node.HardenTransform()
    assert np.array_equal(
        adapter.readLabels(segmentation, volumes.readVolume(node), adapter.labelsById(segmentation, label_named)).array,
        image.array,
    )


def test_cancel_ends_the_whole_process_tree():
    job, family = Job(partial(subprocess.run, [sys.executable, "-c", "import time; time.sleep(99)"]), False), []
    while len(family) < 2:
        time.sleep(0.05)
        family = [own for own in psutil.Process().children(recursive=True) if "sleep(99)" in " ".join(own.cmdline())]
        family += [own.parent() for own in family]
    job.cancel()
    time.sleep(0.2)
    assert all(not own.is_running() or own.status() == psutil.STATUS_ZOMBIE for own in family)


def test_a_crash_shows_its_real_cause():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        Job(partial(divmod, 1, 0), False).result()


@pytest.mark.parametrize("interruption", ["cancel", "close"])
def test_an_interrupted_run_leaves_the_scene_as_it_was(user, interruption):
    person = user("DiscDegeneration")
    assert person.ui.runButton.toolTip == "Choose a volume." and not person.ui.runButton.enabled
    person.press("sample")
    before = node_ids()
    person.ui.runButton.click()
    assert person.ui.progressBar.visible and not person.ui.runButton.enabled
    if interruption == "cancel":
        person.press("cancel")
        assert node_ids() == before
    else:
        slicer.mrmlScene.Clear(0)
        strict_qt.process_events()
    assert person.logic.job is person.logic.case is None
    assert not person.ui.progressBar.visible


def test_a_refusal_reaches_the_panel(user, samples):
    person = user("DiscDegeneration")
    person.open(samples["knee"])
    before = node_ids()
    person.press("run")
    assert "No lumbar spine was found" in person.ui.messageLabel.text
    assert node_ids() == before


def test_installing_pins_every_package_that_is_there(monkeypatch):
    pins = []
    monkeypatch.setattr(
        slicer.packaging,
        "pip_ensure",
        lambda wanted, constraints, requester: pins.extend(constraints.read_text().split()),
    )
    requirements.ensure(requirements.NETWORKS)
    assert pins == []
    requirements.ensure("absent-package>=1")
    assert f"numpy=={np.__version__}" in pins


@pytest.mark.parametrize("name", ["DiscDegeneration", "SpineDegeneration", "SpineOA"])
def test_each_sample_is_registered_and_loads(user, name):
    user(name)
    sample = application.samples[f"{name}Sample"]
    assert Path(sample.thumbnail).is_file()
    assert slicer.util.arrayFromVolume(sample.load()).std() > 50
