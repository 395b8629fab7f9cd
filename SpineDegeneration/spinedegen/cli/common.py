"""Options and output that the subcommands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any


def number(text: str) -> float:
    value = float(text.replace(",", "."))
    if not math.isfinite(value):
        raise ArgumentTypeError(f"{text} is not a number")
    return value


def count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be 1 or more")
    return int(text)


def add_command(commands: Any, name: str, run: Callable[[Namespace], None], out: Path | None = None) -> ArgumentParser:
    """A subcommand that writes a folder. Its help is the docstring of `run`."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.add_argument(
        "--out", type=Path, required=out is None, default=out, metavar="DIR", help="folder for the results"
    )
    parser.set_defaults(run=run)
    return parser


def add_models_option(parser: ArgumentParser) -> None:
    parser.add_argument("--models", type=Path, metavar="DIR", help="models made by `spinedegen train`")


def add_scan_options(parser: ArgumentParser) -> None:
    parser.add_argument("--series", metavar="NUMBER", help="which series of a DICOM study to use")
    add_models_option(parser)
    add_dicom_option(parser)


def add_dicom_option(parser: ArgumentParser) -> None:
    parser.add_argument("--dicom", action="store_true", help="for DICOM input, also write a Segmentation and a report")


def show(result: Any, out: Path) -> None:
    """Print a result's short table, its warnings, and where its report is."""
    from spinedegen.reports.page import by_reason, text_table

    content = result.to_dict()
    if content.get("series"):
        print(f"Measured {content['series']}")
    print(text_table(result.summary()))
    for warning in content["warnings"]:
        print(f"Warning: {warning}")
    for line in by_reason({k: why for k, why in content["not_measurable"].items() if why not in content["warnings"]}):
        print(f"Not measurable: {line}")
    print(f"Report: {out / 'report.html'}")
