"""`spinedegen train` and `spinedegen evaluate`."""

import importlib
import logging
import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command, add_models_option, count, number, show

SUBJECTS = ("discs", "xray", "knee", "maps")
VARIANTS = ("linear", "femur", "tibia", "patella", "early", "late", "majority", "average")


def register(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    _add_data(parser, SUBJECTS)
    parser.add_argument("--folds", type=count, default=4, help="of the split by subject (default 4)")
    parser.add_argument("--every-fold", action="store_true", help="train the networks for each fold and on everyone")
    parser.add_argument("--steps", type=count, help="optimiser steps for each network")
    parser.add_argument("--minutes", type=number, default=math.inf, help="the most time for each network")
    parser.add_argument(
        "--variant", choices=VARIANTS, default="linear", help="of the bone classifier; all but linear are ResNets"
    )
    parser.add_argument("--depth", type=int, choices=(18, 34, 50), default=50, help="of that ResNet (default 50)")

    parser = add_command(commands, "evaluate", evaluate)
    _add_data(parser, SUBJECTS[:3])
    add_models_option(parser)
    parser.add_argument("--repeats", type=count, default=1000, help="of the repeated validation (default 1000)")


def _add_data(parser: ArgumentParser, subjects: tuple[str, ...]) -> None:
    parser.add_argument("subject", choices=subjects)
    parser.add_argument("data", type=Path, metavar="DATA", help="a folder laid out as in docs/training.md")
    parser.add_argument("--sets", type=Path, metavar="FILE", help="a TOML file that lists the data sets in DATA")


def train(arguments: Namespace) -> None:
    """Rebuild an analysis's models. Run it again to resume."""
    from spinedegen.training.run import Run

    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("spinedegen").setLevel(logging.INFO)
    run = Run(
        arguments.out,
        arguments.subject,
        arguments.steps,
        max(arguments.minutes, 0.01),
        arguments.variant,
        arguments.depth,
        arguments.every_fold,
    )
    sets = f" --sets {arguments.sets.name}" if arguments.sets else ""
    command = f"spinedegen train {arguments.subject} DATA{sets} --folds {arguments.folds} --out MODELS"
    command += "" if run.variant == "linear" else f" --variant {run.variant} --depth {run.depth}"
    command += " --every-fold" * run.every_fold + f" --steps {run.steps}" * bool(run.steps)
    module = importlib.import_module(f"spinedegen.training.{arguments.subject}.train")
    module.train(arguments.data, arguments.sets, run, arguments.folds, command)
    print(f"Use the models with --models {arguments.out}")


def evaluate(arguments: Namespace) -> None:
    """Measure the models' accuracy on labelled data."""
    module = importlib.import_module(f"spinedegen.training.{arguments.subject}.evaluate")
    result = module.evaluate(arguments.data, arguments.sets, arguments.models, arguments.repeats)
    result.write(arguments.out)
    if arguments.models:
        result.record_in_card(arguments.models)
    show(result, arguments.out)
