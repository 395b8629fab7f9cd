"""`spinedegen xray`."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command, add_scan_options, number, show
from spinedegen.errors import InputError


def register(commands: Any) -> None:
    parser = add_command(commands, "xray", run)
    parser.add_argument("image", type=Path, metavar="IMAGE", help="a DICOM file or folder, or a picture")
    parser.add_argument(
        "--landmarks", type=Path, metavar="FILE", help="measure these: .mrk.json, result.json or a table"
    )
    parser.add_argument("--mm-per-pixel", type=number, metavar="X", help="the scale, in place of the header's")
    parser.add_argument(
        "--posture", type=str.lower, default="upright", help="upright (default), flexion, extension or lying"
    )
    parser.add_argument(
        "--earlier",
        nargs=2,
        action="append",
        default=[],
        metavar=("YEARS_AGO", "DIR"),
        help="the result of an earlier film; may be repeated",
    )
    add_scan_options(parser)


def run(arguments: Namespace) -> None:
    """Measure sagittal balance, osteophytes and new bone on a lateral spine radiograph."""
    from spinedegen.radiographs.analysis import analyze
    from spinedegen.radiographs.report import write_result

    try:
        earlier = [(number(years), folder) for years, folder in arguments.earlier]
    except (ValueError, ArgumentTypeError) as error:
        raise InputError("--earlier takes the years since that film, then its result folder.") from error
    result = analyze(
        arguments.image,
        arguments.landmarks,
        mm_per_pixel=arguments.mm_per_pixel,
        series=arguments.series,
        posture=arguments.posture,
        earlier=earlier,
        models=arguments.models,
    )
    write_result(result, arguments.out, source=arguments.landmarks, dicom=arguments.dicom)
    show(result, arguments.out)
