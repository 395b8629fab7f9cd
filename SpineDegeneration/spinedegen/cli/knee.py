"""`spinedegen knee` and `spinedegen encode`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command, add_models_option, add_scan_options, show


def register(commands: Any) -> None:
    parser = add_command(commands, "knee", run)
    parser.add_argument("image", type=Path, nargs="?", metavar="IMAGE", help="a DICOM folder or an image file")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="a segmentation: 1 femur, 2 tibia, 3 patella")
    parser.add_argument("--earlier", type=Path, metavar="DIR", help="the result of this knee's earlier visit")
    add_scan_options(parser)

    parser = add_command(commands, "encode", encode)
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a segmentation")
    parser.add_argument("--label", type=int, required=True, metavar="N", help="the bone to encode")
    parser.add_argument("--reference", type=Path, required=True, metavar="FILE", help="the segmentation to register to")
    parser.add_argument("--reference-label", type=int, metavar="N", help="its bone, if not the same label")
    parser.add_argument("--vertebral-body", action="store_true", help="take the arch off a whole vertebra")
    add_models_option(parser)


def run(arguments: Namespace) -> None:
    """Estimate knee osteoarthritis from the bones' shape."""
    from spinedegen.bones.analysis import analyze
    from spinedegen.bones.report import write_result

    result = analyze(
        arguments.image, arguments.labels, series=arguments.series, earlier=arguments.earlier, models=arguments.models
    )
    write_result(result, arguments.out, source=arguments.labels, dicom=arguments.dicom)
    show(result, arguments.out)


def encode(a: Namespace) -> None:
    """Make the spherical map of any segmented bone."""
    from spinedegen.bones.any_bone import encode_bone
    from spinedegen.bones.report import write_bone

    result = encode_bone(
        a.labels, a.label, a.reference, a.reference_label or a.label, vertebral_body=a.vertebral_body, models=a.models
    )
    write_bone(result, a.out)
    show(result, a.out)
