"""Load the modules from a folder as a fresh Slicer would, and run their self-tests: self_tests.py FOLDER."""

import sys
from pathlib import Path

NOT_BUNDLED = {"onnxruntime", "openpyxl", "sklearn", "pandas", "matplotlib", "torch", "monai", "dask", "distributed"}


def refuse(event, arguments):
    if event == "import" and arguments[0] in NOT_BUNDLED:
        raise ModuleNotFoundError(f"Slicer does not bundle {arguments[0]}")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    sys.path[:1] = [str(folder), str(Path(__file__).parents[1])]
    sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
    sys.addaudithook(refuse)
    from standin import application

    modules = [application.start().module(path.stem) for path in sorted(folder.glob("*.py"))]
    for module in modules:
        module.widgetRepresentation()
    NOT_BUNDLED.remove("onnxruntime")  # what the first analysis installs
    for module in modules:
        module.runTest()
        module.unload()
    own = [module for name, module in sys.modules.items() if name.startswith(("spinedegen", "Spine", "Disc"))]
    assert all(Path(module.__file__).is_relative_to(folder) for module in own)
    print("passed:", *(module.name for module in modules))
