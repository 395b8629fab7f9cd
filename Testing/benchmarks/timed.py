"""One measurement in a fresh process: timed.py FUNCTION ARGUMENT…. It prints its seconds as JSON."""

import json
import sys
import tempfile
import time
import timeit
from pathlib import Path

MODULES = {"discs": "DiscDegeneration", "xray": "SpineDegeneration", "knee": "SpineOA"}


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def python(name, path):
    """A second call, as in a script that goes through many scans."""
    from spinedegen.analyses import ANALYSES

    analysis = ANALYSES[name]
    result = analysis.analyze(path)
    times = {"Python": seconds(lambda: analysis.analyze(path))}
    with tempfile.TemporaryDirectory() as out:
        times["Python, writing the files"] = seconds(lambda: analysis.write(result, out))
    if name == "knee":
        times["Python, from the mask"] = seconds(lambda: analysis.analyze(None, labels=result.labels))
    return times


def encode(path):
    from spinedegen.bones.any_bone import encode_bone

    encode_bone(path, 3, path, 3)
    return {"Python": seconds(lambda: encode_bone(path, 3, path, 3))}


def slicer(name, path):
    from standin import application, strict_qt

    application.start()
    import slicer

    panel = slicer.util.getModuleWidget(MODULES[name])
    logic, volume = panel.logic, slicer.modules.volumes.logic().AddArchetypeVolume(path, "scan", 0)

    def press():
        panel.ui.inputSelector.setCurrentNode(volume)
        panel.ui.runButton.click()
        while logic.job:
            time.sleep(0.01)
            strict_qt.process_events()
        assert logic.result, panel.message

    times = {"Slicer, button": seconds(press), "Slicer, measure again": seconds(panel.ui.measureButton.click)}
    if name == "xray":
        node = logic.editableNodes()[0]
        x, y, z = node.GetNthControlPointPosition(14)
        times["Slicer, drag"] = (
            seconds(lambda: [node.SetNthControlPointPosition(14, x + n / 50, y, z) for n in range(20)]) / 20
        )
        times["Slicer, forecast"] = seconds(lambda: logic.forecast("C5", 50))
    if name == "discs":
        point = logic.source.toWorld(logic.disc(3).frame.origin)
        logic.deleteDisc(3)
        times["Slicer, add a disc"] = seconds(lambda: logic.addDisc(point))
    if name == "knee":
        patella = logic.segmentationNode, "label_3"
        times["Slicer, map any bone"] = seconds(lambda: logic.encodeSegment(*patella, *patella))
    with tempfile.TemporaryDirectory() as out:
        times["Slicer, export"] = seconds(lambda: logic.export(out))
    return times | {"Slicer, console": seconds(lambda: logic.analyze(volume, discardEdits=True))}


def forecast():
    from spinedegen.growth.forecast import forecast

    return {
        f"Python, {state}": timeit.timeit(lambda own=own: forecast("lumbar", *own), number=20) / 20
        for state, own in (("growing", (0.15,)), ("none yet", (0, 45)))
    }


def fit(path):
    from spinedegen.growth.validation import analyze_cohort

    return {"Python": seconds(lambda: analyze_cohort(path, "cervical", bootstrap=0))}


def agreement(path):
    from spinedegen.agreement.analysis import agreement

    return {"Python": seconds(lambda: agreement(path).to_dict())}


def plan(source, out):
    from spinedegen.batch.run import plan

    return {"planning": seconds(lambda: plan("xray", Path(source), Path(out), None, False))}


def baseline(name):
    """The bare network pass that a user would otherwise run, with random weights."""
    import torch
    from monai.inferers import sliding_window_inference
    from monai.networks.nets import DynUNet, VNet

    with torch.inference_mode():
        if name == "knee":  # the paper's 364 × 364 × 140, padded to the network's stride
            network = VNet(out_channels=4).eval()
            return {"MONAI VNet": seconds(lambda: network(torch.rand(1, 1, 368, 368, 144)))}
        network = DynUNet(3, 1, 4, [3] * 6, [1] + [2] * 5, [2] * 5, (32, 64, 128, 256, 320, 320)).eval()
        return {
            "MONAI DynUNet": seconds(
                lambda: sliding_window_inference(torch.rand(1, 1, 290, 290, 75), 128, 1, network, 0.5)
            )
        }


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
