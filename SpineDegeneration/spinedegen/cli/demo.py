"""`spinedegen demo`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from spinedegen.cli.common import add_command


def register(commands: Any) -> None:
    add_command(commands, "demo", run, Path("spinedegen-demo"))


def run(arguments: Namespace) -> None:
    """Generate sample images, and run each analysis on them."""
    from spinedegen.analyses import ANALYSES
    from spinedegen.cli.main import parse
    from spinedegen.reports.folder import result_folder

    samples = arguments.out / "samples"
    with result_folder(samples) as scratch:
        for analysis in ANALYSES.values():
            analysis.write_sample(scratch)
    for name, analysis in ANALYSES.items():
        words = [name, str(samples / analysis.sample_file), "--out", str(arguments.out / name)]
        print(f"\n$ spinedegen {' '.join(words)}")
        command = parse(words)
        command.run(command)
