"""The `spinedegen` command. Each subcommand imports what it needs when it runs, to start quickly."""

import argparse
import io
import sys
from collections.abc import Sequence

from spinedegen import __version__
from spinedegen.cli import agreement, batch, demo, discs, forecast, knee, training, xray
from spinedegen.errors import InputError

COMMANDS = (demo, discs, xray, knee, forecast, agreement, batch, training)
EXTRAS = {"sklearn": "evaluate", "torch": "train", "monai": "train", "onnx": "train", "safetensors": "train"}


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="spinedegen", description="Measure degeneration of the spine and knee.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        module.register(commands)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        arguments.run(arguments)
    except InputError as error:
        return _fail(str(error), 2)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except MemoryError:
        return _fail("There is not enough memory for this input. Crop it to the anatomy.", 2)
    except ModuleNotFoundError as error:
        if (extra := EXTRAS.get((error.name or "").split(".")[0])) is None:
            raise
        return _fail(f'This needs {error.name}. In the source folder, run: pip install ".[{extra}]"', 2)
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"spinedegen: {message}", file=sys.stderr)
    return status
