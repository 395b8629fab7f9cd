import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from spinedegen.cli.main import main, parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
build = runpy.run_path(str(ROOT / "Packaging" / "build_archive.py"))["build"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def test_the_archive_has_the_installers_layout_and_passes_the_self_tests(tmp_path):
    with zipfile.ZipFile(build(tmp_path)) as archive:
        names = archive.namelist()
        archive.extractall(tmp_path)
    assert {name.split("/")[0] for name in names} == {"SpineDegeneration"}
    (description,) = [name for name in names if name.endswith(".s4ext")]
    assert description == "SpineDegeneration/share/Slicer-5.12/SpineDegeneration.s4ext"
    fields = dict(line.split(" ", 1) for line in (tmp_path / description).read_text().splitlines())
    assert (fields["category"], fields["depends"]) == ("Quantification", "NA")
    for address in (fields["iconurl"], *fields["screenshoturls"].split()):
        assert (ROOT / address.split("/raw/main/")[1]).is_file()
    modules = tmp_path / "SpineDegeneration" / "lib" / "Slicer-5.12" / "qt-scripted-modules"
    done = subprocess.run(
        [sys.executable, ROOT / "Testing" / "standin" / "self_tests.py", modules],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith("passed: DiscDegeneration SpineDegeneration SpineOA\n"), done.stderr


def test_the_macos_archive_lies_where_its_installer_looks(tmp_path):
    with zipfile.ZipFile(build(tmp_path, mac_revision="34567")) as archive:
        assert (
            "SpineDegeneration/Slicer.app/Contents/Extensions-34567/SpineDegeneration/lib/Slicer-5.12/qt-scripted-modules/SpineOA.py"
            in archive.namelist()
        )


def test_the_index_entry_has_only_the_schemas_fields():
    entry = json.loads((ROOT / "Resources" / "SpineDegeneration.json").read_text())
    optional = {"scm_revision", "scm_type", "build_dependencies", "build_subdirectory", "enabled", "tier"}
    assert entry.keys() - optional == {"$schema", "category", "scm_url"}
    assert entry["scm_url"].endswith("/SlicerSpineDegeneration.git")


def test_the_wheel_runs_every_analysis_away_from_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "SpineDegeneration", source / "SpineDegeneration", ignore=shutil.ignore_patterns("*.egg-info")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE.txt"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", tmp_path, source],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    code = "import sys, spinedegen.cli.main as m; print(m.__file__); "
    code += "sys.addaudithook(lambda e, a: (e == 'socket.connect' or e == 'import' and a[0] == 'torch') and 1 / 0); "
    code += "m.main(['demo'])"
    done = subprocess.run([sys.executable, "-c", code], cwd=site, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(str(site))
    assert len(list(site.glob("spinedegen-demo/*/result.json"))) == 3


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    """`console` and `python` blocks run, after the demo. Commands in `sh` blocks need users' data, and must parse."""
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    ran = 0
    for page in PAGES:
        for line in "".join(blocks(page, "console")).splitlines():
            assert main(shlex.split(line.removeprefix("$ spinedegen "), comments=True)) == 0, line
            ran += 1
        for code in blocks(page, "python"):
            if "slicer" not in code and "dask_jobqueue" not in code:
                exec(code, {})
                ran += 1
        for command in re.findall(r"^spinedegen (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
            parse(shlex.split(command, comments=True))
    assert ran > 10


def test_the_reference_defines_every_field_of_a_result(samples, run):
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    for words in (*samples.items(), ("forecast", "--region", "lumbar", "--ori", 0.1)):
        result = run(*words)
        parts = [
            result,
            result.get("measurements", {}),
            *(result[key][0] for key in ("discs", "segments", "vertebrae") if key in result),
        ]
        assert [name for part in parts for name in part if f"`{name}`" not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
