"""An evaluation's figures and tables, and their files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spinedegen.modelset import ModelSet
from spinedegen.reports import drawing, folder, page
from spinedegen.reports.report import write_report
from spinedegen.training.cards import write_card


@dataclass
class Evaluation:
    subject: str
    models: Mapping[str, str]
    warnings: list[str]
    figures: list[dict[str, Any]] = field(default_factory=list)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    charts: list[drawing.Chart] = field(default_factory=list)
    pictures: list[page.Html] = field(default_factory=list)

    def add(self, data: str, figure: str, estimate: Mapping[str, float]) -> None:
        self.figures.append({"data": data, "figure": figure, **estimate})

    def summary(self) -> list[dict[str, Any]]:
        return [
            {
                "Data": row["data"],
                "Figure": row["figure"],
                "Value": f"{row['value']:.3f}",
                "95% interval": f"{row['low']:.3f} to {row['high']:.3f}",
                "n": row["n"],
                "Subjects": row["subjects"],
            }
            for row in self.figures
        ]

    def to_dict(self) -> dict[str, Any]:
        content = folder.envelope(f"evaluate {self.subject}", self.models, self.warnings, {})
        return content | {"figures": self.figures, "tables": self.tables}

    def record_in_card(self, root: Path) -> None:
        """A run's first evaluation with its own folds gives its card the scores."""
        models = ModelSet.load(self.subject, root)
        if not self.warnings and not models.card["scores"]:
            scores = {f"{row['data']}: {row['figure']}": round(row["value"], 3) for row in self.figures}
            write_card(models.folder, self.subject, models.card["data"], models.card["command"], scores)

    def write(self, out: Path) -> None:
        body = [page.table(self.summary()), page.row(*map(drawing.chart, self.charts))]
        for title, rows in self.tables.items():
            body += [page.tag("h2", title), page.table(rows)]
        body.append(page.row(*self.pictures))
        write_report(out, f"Evaluation: {self.subject}", self.to_dict(), self.figures, body)
