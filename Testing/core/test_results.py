import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spinedegen.errors import InputError
from spinedegen.modelset import SHIPPED, ModelSet
from spinedegen.reports import page
from spinedegen.reports.folder import result_folder, write_csv


def write(out, files, **options):
    with result_folder(out, **options) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def contents(out):
    return {path.name: path.read_text() for path in out.iterdir() if path.name != ".spinedegen.json"}


def test_a_new_result_replaces_the_old_one_and_leaves_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write(tmp_path, {"result.json": "1", "disc_207.vtp": "1"})
    write(tmp_path, {"result.json": "2"})
    assert contents(tmp_path) == {"result.json": "2", "notes.txt": "mine"}


def test_a_failure_while_writing_leaves_the_old_result(tmp_path):
    write(tmp_path, {"result.json": "1"})
    with pytest.raises(OSError), result_folder(tmp_path) as scratch:
        (scratch / "result.json").write_text("half")
        raise OSError("No space left on device")
    assert contents(tmp_path) == {"result.json": "1"}


def test_an_edited_file_or_a_corrected_result_is_never_overwritten(tmp_path):
    write(tmp_path / "a", {"result.json": "1", "labels": "1"})
    (tmp_path / "a" / "labels").write_text("edited")
    with pytest.raises(InputError, match="was edited"):
        write(tmp_path / "a", {"result.json": "2", "labels": "2"})
    write(tmp_path / "a", {"result.json": "3", "labels": "3"}, source=tmp_path / "a" / "labels")
    with pytest.raises(InputError, match="corrected result"):
        write(tmp_path / "a", {"result.json": "4"})
    assert contents(tmp_path / "a") == {"result.json": "3", "labels": "edited"}


def test_users_text_stays_text_in_a_table_and_a_page(tmp_path):
    write_csv(tmp_path / "a.csv", [{"name": "=cmd()", "value": -1.5}])
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[1] == ["'=cmd()", "-1.5"]
    assert "<script>" not in page.table([{"<script>": "<script>"}]) + page.tag("a", href='"><script>')


@pytest.mark.parametrize("subject", ["discs", "xray", "knee"])
def test_the_shipped_models_match_their_cards_and_the_size_limit(subject):
    models = ModelSet.load(subject)
    assert sum(models.path(name).stat().st_size for name in models.card["files"]) < 12_000_000
    assert models.card["data"] and models.card["scores"]
    assert models.card["terms"] == "research use; data terms not confirmed"


def test_a_damaged_model_is_refused(tmp_path, samples, refused):
    shutil.copytree(SHIPPED / "xray", tmp_path / "xray")
    (tmp_path / "xray" / "detector.onnx").write_bytes(b"damaged")
    assert "does not match its card" in refused("xray", samples["xray"], "--models", tmp_path)


def test_the_demo_runs_every_analysis_without_torch_or_slicer(tmp_path):
    code = "import sys; from spinedegen.cli.main import main; main(['demo']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"torch", "monai", "sklearn", "slicer", "matplotlib", "spinedegen.training"} & set(loaded)
    for name in ("discs", "xray", "knee"):
        files = {path.name for path in Path(tmp_path, "spinedegen-demo", name).iterdir()}
        assert {"result.json", "measurements.csv", "report.html", "segmentation.seg.nrrd"} <= files
