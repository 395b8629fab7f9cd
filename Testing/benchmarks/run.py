"""Time every feature through every interface, with peak memory. Run it on an idle machine.

It needs the extras test and train, about 12 GB of memory, and a quarter of an hour on two cores.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
PATHS = [str(ROOT / name) for name in ("SpineDegeneration", "DiscDegeneration", "SpineOA", "Testing")]
sys.path += PATHS

import inputs  # noqa: E402


def watched(*words):
    """A process's seconds, the peak of its tree's memory in GB, and its output."""
    start, peak, environment = time.perf_counter(), 0, os.environ | {"PYTHONPATH": os.pathsep.join(PATHS)}
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen([sys.executable, *map(str, words)], stdout=output, stderr=output, env=environment)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(own.memory_info().rss for own in [process, *process.children(recursive=True)]))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        output.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(output.read())
        return seconds, peak / 1e9, output.read()


def report(feature, size, interface, seconds, gigabytes):
    print(f"| {feature} | {size} | {interface} | {seconds:.3g} | {gigabytes:.2f} |", flush=True)


def command(feature, size, *words, per=1, out=None):
    with tempfile.TemporaryDirectory() as scratch:
        seconds, gigabytes, _ = watched("-m", "spinedegen", *words, "--out", out or scratch)
    report(feature, size, "command" + ", per case" * (per > 1), seconds / per, gigabytes)


def function(feature, size, *words):
    _, gigabytes, output = watched(Path(__file__).with_name("timed.py"), *words)
    for interface, seconds in json.loads(next(line for line in output.splitlines() if line.startswith("{"))).items():
        report(feature, size, interface, seconds, gigabytes)


def scans(name, folder):
    for shape, extent_mm in inputs.SCANS[name]:
        path, size = inputs.scan(name, shape, extent_mm, folder), " × ".join(str(n) for n in shape[::-1] if n > 1)
        command(name, size, name, path, out=(out := folder / path.stem))
        labels = out / "segmentation.seg.nrrd"
        given = ("--landmarks", out / "landmarks.mrk.json") if name == "xray" else ("--labels", labels)
        command(f"{name} {given[0]}", size, name, path, *given)
        command(f"{name}, DICOM in and out", size, name, inputs.as_dicom(name, path), "--dicom")
        if name == "knee":
            command("encode", size, "encode", labels, "--label", 3, "--reference", labels)
            function("encode", size, "encode", labels)
        for interface in ("python", "slicer"):
            function(name, size, interface, name, path)
        path.unlink()


def tables(folder):
    command("forecast", "one vertebra", "forecast", "--region", "lumbar", "--ori", 0.15)
    function("forecast", "one vertebra", "forecast")
    for count in inputs.VISITS:
        path = inputs.visits(count, folder)
        command("cohort fit", f"{count} visits", "forecast", "--region", "cervical", "--cohort", path, "--bootstrap", 0)
        function("cohort fit", f"{count} visits", "fit", path)
    for count in inputs.RATED:
        command("agreement", f"{count} cases", "agreement", path := inputs.ratings(count, folder))
        function("agreement", f"{count} cases", "agreement", path)


def batches(folder):
    def table(path, count):
        (cases := folder / "cases.csv").write_text("\n".join(["case,image", *(f"{n},{path}" for n in range(count))]))
        return cases

    single = inputs.scan("discs", (1, 300, 200), (4, 280, 190), folder)
    for count in (100, 1000):
        command("batch discs", f"{count} slices", "batch", "discs", table(single, count), per=count)
    for name in inputs.SCANS:
        path = inputs.scan(name, *inputs.SCANS[name][1], folder)
        with tempfile.TemporaryDirectory() as out:
            runs = [watched("-m", "spinedegen", name, path, "--out", out)[:2] for _ in range(5)]
        report(name, "a usual scan", "separate commands, median of 5", *sorted(runs)[2])
        command(f"batch {name}", "48 usual scans", "batch", name, table(path, 48), per=48)
    (tree := folder / "tree").mkdir()
    for n in range(50_000):
        (tree / f"{n}.png").touch()
    function("batch", "50000 files", "plan", tree, folder / "planned")


def baselines(folder):
    function("discs", "290 × 290 × 75 mm", "baseline", "discs")
    function("knee", "364 × 364 × 140", "baseline", "knee")


PARTS = {name: lambda folder, name=name: scans(name, folder) for name in inputs.SCANS}
PARTS |= {"tables": tables, "batches": batches, "baselines": baselines}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    print("| Feature | Input | Interface | Seconds | Peak GB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for part in parser.parse_args().only:
            PARTS[part](Path(scratch))
