import re
from pathlib import Path


def test_the_manuals_slicer_examples_run(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DiscDegeneration", "SpineDegeneration", "SpineOA"):
        user(name)
    page = (Path(__file__).parents[2] / "docs" / "scripting.md").read_text(encoding="utf-8")
    for code in re.findall(r"^```python\n(import slicer.*?)^```", page, re.DOTALL | re.MULTILINE):
        exec(code, {})
    assert len(list(tmp_path.glob("*/result.json"))) == 3
