"""Installing the few packages that Slicer does not bundle."""

import importlib.metadata
import tempfile
from pathlib import Path

import slicer.packaging

NETWORKS, EXCEL = "onnxruntime>=1.20", "openpyxl>=3.1"


def ensure(requirement: str) -> None:
    """Asks first. Whatever is installed is pinned, because moving a bundled package can stop Slicer from starting."""
    if slicer.packaging.pip_check(requirement):
        return
    installed = {own.name: own.version for own in reversed(list(importlib.metadata.distributions())) if own.name}
    pins = [f"{name}=={version}" for name, version in installed.items() if not requirement.startswith(f"{name}>")]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins), encoding="utf-8")
        slicer.packaging.pip_ensure([requirement], constraints=constraints, requester="SpineDegeneration")
