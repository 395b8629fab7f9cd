import json
import os
from pathlib import Path

import pytest

from spinedegen.analyses import ANALYSES
from spinedegen.cli.main import main

DATA = Path(os.environ.get("SPINEDEGEN_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("The research data is not there. Set SPINEDEGEN_DATA to its folder.")
    return DATA


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return {name: analysis.write_sample(folder) for name, analysis in ANALYSES.items()}


@pytest.fixture
def run(tmp_path):
    """Runs a command that must succeed, and returns its result.json."""

    def command(*words, out=None):
        out = out or tmp_path / "out"
        assert main([*map(str, words), "--out", str(out)]) == 0
        return json.loads((out / "result.json").read_text(encoding="utf-8"))

    return command


@pytest.fixture
def refused(tmp_path, capsys):
    """Runs a command that must be refused, and returns its one message."""

    def command(*words):
        capsys.readouterr()
        assert main([*map(str, words), "--out", str(tmp_path / "refused")]) == 2
        assert not (tmp_path / "refused" / "result.json").exists()
        (message,) = capsys.readouterr().err.splitlines()
        return message

    return command
