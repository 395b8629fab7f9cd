"""`spinedegen forecast`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command, number, show
from spinedegen.errors import InputError


def register(commands: Any) -> None:
    parser = add_command(commands, "forecast", run)
    parser.add_argument("--region", type=str.lower, choices=("cervical", "lumbar"), required=True)
    parser.add_argument("--threshold", type=number, metavar="C", help="in place of the clinical 0.52 or 0.22")
    one = parser.add_argument_group("for one vertebra")
    one.add_argument("--ori", type=number, metavar="X", help="today's index; 0 if there is no osteophyte")
    one.add_argument("--age", type=number, metavar="YEARS")
    one.add_argument("--width-mm", type=number, metavar="W", help="makes the threshold 10 mm over this width")
    one.add_argument(
        "--earlier",
        type=number,
        nargs=2,
        action="append",
        default=[],
        metavar=("YEARS_AGO", "ORI"),
        help="an earlier film; may be repeated",
    )
    one.add_argument("--error", type=number, default=0.03, metavar="E", help="of the index (default 0.03)")
    one.add_argument(
        "--probabilities", type=number, nargs=2, default=(0.8, 0.5), metavar="P", help="of the plan (default 0.8 0.5)"
    )
    one.add_argument("--model", "--models", type=Path, metavar="FILE", help="a fitted model.json, or its folder")
    cohort = parser.add_argument_group("to fit a cohort")
    cohort.add_argument("--cohort", type=Path, metavar="TABLE", help="visits, as CSV or Excel")
    cohort.add_argument("--formation", choices=("interpolated", "interval"), default="interpolated")
    cohort.add_argument("--bootstrap", type=int, default=500, metavar="N", help="samples of patients (default 500)")


def run(arguments: Namespace) -> None:
    """Forecast an osteophyte's growth, or fit the model to a cohort."""
    (_fit if arguments.cohort else _forecast)(arguments)


def _forecast(a: Namespace) -> None:
    from spinedegen.growth.forecast import forecast
    from spinedegen.growth.model import GrowthModel
    from spinedegen.growth.report import write_forecast

    model = GrowthModel.load(a.model, a.region) if a.model else None
    options = {name: getattr(a, name) for name in ("threshold", "width_mm", "earlier", "error", "probabilities")}
    result = forecast(model or a.region, a.ori, a.age, **options)
    write_forecast(result, a.out)
    show(result, a.out)


def _fit(a: Namespace) -> None:
    from spinedegen.growth.report import write_cohort
    from spinedegen.growth.validation import analyze_cohort

    if a.ori is not None or a.age is not None or a.model:
        raise InputError("Fit the cohort first. Then forecast in a second command, with --model.")
    result = analyze_cohort(a.cohort, a.region, threshold=a.threshold, formation=a.formation, bootstrap=a.bootstrap)
    write_cohort(result, a.out)
    show(result, a.out)
