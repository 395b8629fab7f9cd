import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import dask
import distributed
import numpy as np
import PIL.Image
import psutil
import pytest
from pydicom.uid import generate_uid

from builders import film_file, mr_series
from spinedegen.analyses import ANALYSES
from spinedegen.batch import worker
from spinedegen.batch.cases import find_cases
from spinedegen.batch.cluster import connect
from spinedegen.batch.run import CRASHED, plan, run_batch
from spinedegen.batch.state import Batch, Status, read_status
from spinedegen.errors import InputError
from spinedegen.images.read import read_image
from spinedegen.modelset import SHIPPED
from spinedegen.reports.folder import plain
from spinedegen.training.cards import write_card

REASONS = ("truncated", "blank", "holds no image", "axial stack")


def table(out):
    with (out / "cohort.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def statuses(out):
    return {row["case"]: (row["status"], row["reason"]) for row in table(out) if not row["measurement"]}


@pytest.fixture(scope="module")
def film(samples):
    return read_image(samples["xray"]).array[0, 60:840:2, 120:600:2]


@pytest.fixture(scope="module")
def scheduler():
    """A real scheduler and two worker processes, on loopback."""
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster.scheduler_address


def test_a_tree_gives_a_case_for_each_file_and_each_study(tmp_path, samples, film):
    scan, study = read_image(samples["discs"])[:, :30, :30], generate_uid()
    mr_series(scan, tmp_path / "in" / "anna" / "t1", study, 1)
    mr_series(scan, tmp_path / "in" / "anna" / "t2", study, 2)
    for name in ("flat/a.dcm", "flat/b.dcm"):
        film_file(film, tmp_path / "in" / name)
    for name in ("x.nii.gz", "X.nrrd", "y.png", "y.jpg", "notes.txt", ".hidden.png"):
        (tmp_path / "in" / name).touch()
    cases = find_cases(tmp_path / "in", ANALYSES["discs"], tmp_path / "out")
    assert {case.name: len(case.sources) for case in cases} == {
        "anna": 34,
        "flat/a": 1,
        "flat/b": 1,
        "x": 1,
        "X": 1,
        "y.png": 1,
        "y.jpg": 1,
    }
    assert len({case.folder.lower() for case in cases}) == len(cases)


def test_a_tables_options_are_read_as_spreadsheets_and_r_write_them(tmp_path):
    (cases := tmp_path / "cases.csv").write_text("image;series;labels\na;3.0;NA\nb;4,2;\nc;NA;n/a\nd;1.2.840.0;")
    found = [case.options for case in find_cases(cases, ANALYSES["discs"], tmp_path / "out")]
    assert found == [{"series": "3"}, {"series": "4.2"}, {}, {"series": "1.2.840.0"}]


def test_200_cases_survive_broken_files_a_killed_worker_and_a_killed_run(tmp_path, samples):
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    middle = read_image(samples["discs"])[8:9, 60:, 30:200]
    pixels = middle.array[0].astype(np.uint16)
    good = [source / "a.png", source / "b.tif", *mr_series(middle, source / "c")]
    PIL.Image.fromarray(pixels).save(good[0])
    PIL.Image.fromarray(pixels[20:]).save(good[1])
    (source / "cut.png").write_bytes(good[0].read_bytes()[:3000])
    PIL.Image.fromarray(pixels * 0).save(source / "blank.png")
    (source / "text.dcm").write_text("no image")
    broken = [source / "cut.png", source / "blank.png", source / "text.dcm", samples["xray"]]
    paths = [broken[n // 10 % 4] if n % 10 == 3 else good[n % 3] for n in range(200)]
    (cases := tmp_path / "cases.csv").write_text(
        "\n".join(["Case;Image;mm per pixel", *(f"c{n};{path};0,75" for n, path in enumerate(paths))])
    )
    command = [sys.executable, "-m", "spinedegen", "batch", "discs", cases, "--out", out, "--workers", "2"]

    def wait_for(count):
        while len(list(out.glob("*/status.json"))) < count:
            assert process.poll() is None
            time.sleep(0.1)

    process = subprocess.Popen(command)
    wait_for(15)
    family = psutil.Process(process.pid).children(recursive=True)
    assert {link.laddr.ip for own in [psutil.Process(process.pid), *family] for link in own.net_connections()} == {
        "127.0.0.1"
    }
    max(family, key=lambda own: own.cpu_times().user).kill()
    wait_for(60)
    for own in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        own.kill()
    process.wait()
    finished = {path: path.stat().st_mtime_ns for path in out.glob("*/status.json")}
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    assert "180 done, 20 refused" in done.stdout and " left" in done.stderr
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert not list(out.glob("*/.writing-*"))
    single, found = (
        {path: plain(ANALYSES["discs"].analyze(path, mm_per_pixel=0.75).to_dict()) for path in good},
        statuses(out),
    )
    for n, path in enumerate(paths):
        if path in broken:
            assert found[f"c{n}"][0] == "refused" and REASONS[broken.index(path)] in found[f"c{n}"][1]
        else:
            result = json.loads((out / f"c{n}" / "result.json").read_text(encoding="utf-8"))
            for name in ("height_mm", "wedge_angle_deg", "degeneration_probability"):
                assert [disc[name] for disc in result["discs"]] == pytest.approx(
                    [disc[name] for disc in single[path]["discs"]], abs=1e-3
                )
    gallery = (out / "index.html").read_text(encoding="utf-8")
    assert gallery.rindex(">refused<") < gallery.index(">done<")


def test_ctrl_c_ends_the_run_quietly_and_leaves_the_rest_for_a_rerun(tmp_path, film):
    PIL.Image.fromarray(film).save(tmp_path / "film.png")
    (cases := tmp_path / "cases.csv").write_text("case,image\n" + "".join(f"c{n},film.png\n" for n in range(16)))
    process = subprocess.Popen(
        [sys.executable, "-m", "spinedegen", "batch", "xray", cases, "--out", out := tmp_path / "out"],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.stderr.readline().startswith("1 of 16 cases")
    os.killpg(process.pid, signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == ("spinedegen: Interrupted.\n", 130)
    pending = [name for name, (status, _) in statuses(out).items() if status == "pending"]
    assert 0 < len(pending) < 16
    assert [case.name for case, _ in plan("xray", cases, out, None, False)[1]] == pending


def test_a_case_that_kills_its_worker_fails_alone(tmp_path, monkeypatch):
    def deadly(case, name, folder, *ignored):
        if case.name == "c0":
            time.sleep(0.5)
            os._exit(1)
        return worker.record(folder, Status("refused", "on purpose"))

    monkeypatch.setattr("spinedegen.batch.run.run_case", deadly)
    (cases := tmp_path / "cases.csv").write_text("case,image\n" + "".join(f"c{n},a.png\n" for n in range(4)))
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}):
        assert run_batch("xray", cases, tmp_path / "out", workers=1) == {"refused": 3, "failed": 1}
    assert statuses(tmp_path / "out")["c0"] == ("failed", CRASHED)


def test_local_workers_take_no_work_from_a_client_without_the_runs_key():
    with connect(None, 1, 1) as client:
        assert client.submit(abs, -2).result() == 2
        with pytest.raises(OSError):
            distributed.Client(client.scheduler.address.replace("tls://", "tcp://"), timeout=1)


def test_a_rerun_does_only_what_changed_and_keeps_corrections(tmp_path, film, scheduler):
    source, out = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    for name in ("=cmd()", "<script>", "edited", "spoiled", "same"):
        PIL.Image.fromarray(film).save(source / f"{name}.png")
    assert run_batch("xray", source, out, scheduler=scheduler) == {"done": 5}
    assert "'=cmd()" in statuses(out)
    assert "&lt;script&gt;" in (page := (out / "index.html").read_text(encoding="utf-8")) and "<script>" not in page
    assert plan("xray", source, out, None, False)[1] == []

    (marks := out / "edited" / "landmarks.mrk.json").write_text(marks.read_text() + " ")
    (out / "cohort.csv").write_text("my notes")
    os.utime(source / "edited.png", ns=(1, 1))
    (source / "spoiled.png").write_bytes(b"broken")
    before = (out / "same" / "result.json").stat().st_mtime_ns
    assert run_batch("xray", source, out, scheduler=scheduler) == {"done": 3, "corrected": 1, "refused": 1}
    assert marks.read_text().endswith(" ")
    assert not (out / "spoiled" / "result.json").exists()
    assert (out / "same" / "result.json").stat().st_mtime_ns == before
    assert [path.read_text() for path in out.glob("edited-*-cohort.csv")] == ["my notes"]


def test_other_models_make_every_case_unfinished(tmp_path, film, scheduler):
    (source := tmp_path / "in").mkdir()
    PIL.Image.fromarray(film).save(source / "a.png")
    run_batch("xray", source, tmp_path / "out", scheduler=scheduler)
    models = shutil.copytree(SHIPPED / "xray", tmp_path / "models")
    assert plan("xray", source, tmp_path / "out", models, False)[1] == []
    np.savez(models / "norms.npz", **{**np.load(models / "norms.npz"), "least_ori": np.array([0.1, 0.1])})
    write_card(models, "xray")
    assert len(plan("xray", source, tmp_path / "out", models, False)[1]) == 1


def test_discs_and_knees_run_from_a_table_with_options(tmp_path, samples, scheduler):
    (cases := tmp_path / "discs.csv").write_text(f"image,lowest level\n{samples['discs']},L6-S1\nabsent.nii,")
    assert run_batch("discs", cases, tmp_path / "discs", scheduler=scheduler) == {"done": 1, "refused": 1}
    assert any(
        row["level"] == "L5-L6" and row["measurement"] == "pfirrmann" and row["value"]
        for row in table(tmp_path / "discs")
    )
    (cases := tmp_path / "knees.csv").write_text(f"case,image\nk,{samples['knee']}")
    run_batch("knee", cases, tmp_path / "knees", scheduler=scheduler)
    cases.write_text("labels\nknees/k/segmentation.seg.nrrd")
    run_batch("knee", cases, tmp_path / "masks", scheduler=scheduler)
    scan, mask = ({row["measurement"]: row["value"] for row in table(tmp_path / name)} for name in ("knees", "masks"))
    assert float(mask["oa_probability"]) == pytest.approx(float(scan["oa_probability"]), abs=1e-4)


def test_a_full_disk_leaves_the_case_unfinished(tmp_path, samples, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    (cases := tmp_path / "cases.csv").write_text(f"case,image\na,{samples['xray']}")
    batch, ((case, fingerprint),) = plan("xray", cases, tmp_path / "out", None, False)
    monkeypatch.setattr("spinedegen.reports.page.write_page", full)
    worker.run_case(case, "xray", batch.out / "a", None, False, fingerprint)
    assert "No space left" in read_status(batch.out / "a").reason
    assert not (batch.out / "a" / "result.json").exists()
    assert plan("xray", cases, batch.out, None, False)[1] == [(case, fingerprint)]
    assert Batch.open(batch.out).cases == [case]


def test_a_folder_with_other_files_is_not_taken_as_output(tmp_path, samples):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(InputError, match="not empty"):
        run_batch("xray", samples["xray"].parent, tmp_path)
