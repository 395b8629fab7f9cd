"""Build the archive that Slicer's Extensions Manager takes under "Install from file". It needs CMake 3.28."""

import argparse
import runpy
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "SpineDegeneration"
VERSION = runpy.run_path(str(ROOT / NAME / "spinedegen" / "__init__.py"))["__version__"]


def build(out: Path, slicer_version: str = "5.12", mac_revision: str | None = None) -> Path:
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or "cmake"
    archive = out / f"{NAME}-{VERSION}-Slicer-{slicer_version}{f'-macOS-{mac_revision}' * bool(mac_revision)}.zip"
    # The installer takes the one top folder or, on macOS, this path below it (extractExtensionArchive).
    top = Path(NAME, *(["Slicer.app", "Contents", f"Extensions-{mac_revision}", NAME] if mac_revision else []))
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"Slicer_DIR": ROOT / "Packaging", "SLICER_VERSION": slicer_version, "EXTENSION_VERSION": VERSION}
        subprocess.run([cmake, "-S", ROOT, "-B", scratch, *(f"-D{k}={v}" for k, v in settings.items())], check=True)
        out.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for folder in [*reversed(top.parents[:-1]), top]:
                packed.mkdir(folder.as_posix(), 0o755)
            for path in sorted((stage := Path(scratch, "stage")).rglob("*")):
                packed.write(path, top / path.relative_to(stage))
    return archive


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="DIR")
    parser.add_argument("--slicer-version", default="5.12", metavar="X.Y")
    parser.add_argument("--mac-revision", metavar="NUMBER", help="for macOS: the value of slicer.app.revision")
    print(build(**vars(parser.parse_args())))
