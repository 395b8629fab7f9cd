"""`spinedegen agreement`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command, show


def register(commands: Any) -> None:
    parser = add_command(commands, "agreement", run)
    parser.add_argument(
        "sources",
        type=Path,
        nargs="+",
        metavar="TABLE",
        help="a row per case and a column per rater; or a folder of results for each rater",
    )
    parser.add_argument("--measurement", metavar="NAME", help="compare only this field of the results")


def run(arguments: Namespace) -> None:
    """Measure how well raters agree."""
    from spinedegen.agreement.analysis import agreement, write_result

    result = agreement(*arguments.sources, measurement=arguments.measurement)
    write_result(result, arguments.out)
    show(result, arguments.out)
