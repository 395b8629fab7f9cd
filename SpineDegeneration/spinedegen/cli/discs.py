"""`spinedegen discs`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command, add_scan_options, number, show


def register(commands: Any) -> None:
    parser = add_command(commands, "discs", run)
    parser.add_argument("image", type=Path, metavar="IMAGE", help="a DICOM folder or an image file")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="measure this segmentation")
    parser.add_argument("--mm-per-pixel", type=number, metavar="X", help="the scale of a picture")
    parser.add_argument("--lowest-level", metavar="LEVEL", help="the lowest disc's level, such as L4-L5 or L6-S1")
    parser.add_argument(
        "--add-disc",
        type=number,
        nargs=3,
        action="append",
        default=[],
        metavar=("L", "P", "S"),
        help="a point in a missed disc, in LPS millimetres; may be repeated",
    )
    add_scan_options(parser)


def run(arguments: Namespace) -> None:
    """Segment, measure and grade the discs of a sagittal T2 lumbar MRI."""
    from spinedegen.discs.analysis import analyze
    from spinedegen.discs.report import write_result

    result = analyze(
        arguments.image,
        arguments.labels,
        mm_per_pixel=arguments.mm_per_pixel,
        series=arguments.series,
        lowest_level=arguments.lowest_level,
        missed_discs=arguments.add_disc,
        models=arguments.models,
    )
    write_result(result, arguments.out, source=arguments.labels, dicom=arguments.dicom)
    show(result, arguments.out)
