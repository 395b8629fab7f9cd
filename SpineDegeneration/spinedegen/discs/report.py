"""The files of a disc result."""

from pathlib import Path
from typing import Unpack

import numpy as np

from spinedegen.arrays import Array
from spinedegen.discs import convention as c
from spinedegen.discs import shape_model
from spinedegen.discs.grading import CROP_BACK, CROP_DOWN
from spinedegen.discs.labels import GRADE_COLOURS
from spinedegen.discs.result import Disc, DiscResult
from spinedegen.discs.stack import sagittal_axes
from spinedegen.images.image import Grid, Image
from spinedegen.images.resample import sample
from spinedegen.reports import drawing, page
from spinedegen.reports.drawing import Chart, Series
from spinedegen.reports.report import write_report
from spinedegen.reports.scan_files import Saving, scan_files

OVERVIEW_MM = 0.5


def write_result(result: DiscResult, out: Path | str, *, dicom: bool = False, **saving: Unpack[Saving]) -> None:
    content, labels = result.to_dict(), _sagittal_labels(result)
    rows, picture = [disc.to_row() for disc in result.discs], overview(result, labels)
    caption = "The mid-sagittal section, following the spine sideways. Discs are coloured by grade."
    body = [page.row(page.figure(picture, caption), page.table(result.summary()))]
    for disc in reversed(result.discs):
        body += _disc_section(result, labels, disc)
    files = {
        **scan_files(content, result.labels, result.segments, result.scan.acquisition, picture, dicom),
        **{f"disc_{c.DISC + disc.number}.vtp": disc.mesh.write for disc in result.discs if disc.mesh},
    }
    write_report(out, "Disc degeneration", content, rows, body, files, **saving)


def histogram_chart(disc: Disc) -> Chart | None:
    if not (disc.histogram and disc.mixture):
        return None
    x = disc.histogram.centres
    annulus, nucleus = disc.mixture.densities(x) * 100
    series = [
        Series("voxels", np.pad(x, 1, "edge"), np.pad(disc.histogram.density * 100, 1), drawing.GREY, "area"),
        Series("annulus", x, annulus, drawing.BLUE),
        Series("nucleus", x, nucleus, drawing.ORANGE),
    ]
    return Chart(f"Signal of {disc.name}", "matched intensity", "% per unit", series)


def _sagittal_labels(result: DiscResult) -> Image:
    if result.scan.acquisition.oriented:
        return result.labels
    return Image(result.labels.array[:, :, :: -1 if result.mirrored else 1], result.scan.grid)


def overview(result: DiscResult, labels: Image) -> page.Html:
    axes = sagittal_axes(result.scan.grid)
    centres = np.array([disc.frame.origin for disc in result.discs])
    middle = centres.mean(0)
    level = centres - np.outer((centres - middle) @ axes[:, 0], axes[:, 0])
    grid = Grid.around(level + 10 * axes[:, 2], axes, np.full(3, OVERVIEW_MM), np.array([0, 42, 68]))
    rows = grid.to_index(centres)[::-1]
    points = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))[0]
    sideways = np.interp(np.arange(grid.shape[1]), rows[:, 1], rows[:, 0] * OVERVIEW_MM)
    names = [
        drawing.text(4, j + 4, f"{d.name}  {d.pfirrmann or ''}", drawing.css(GRADE_COLOURS[d.pfirrmann]), **LABEL_STYLE)
        for d, j in zip(reversed(result.discs), rows[:, 1])
    ]
    return drawing.picture(_outlined(result, labels, points + sideways[:, None, None] * axes[:, 0]), 620, *names)


LABEL_STYLE = {
    "font_size": "14",
    "font_weight": "bold",
    "stroke": "black",
    "stroke_width": "3",
    "paint_order": "stroke",
}


def _outlined(result: DiscResult, labels: Image, points: Array) -> Array:
    inside = result.scan.grid.contains(points) | (result.scan.grid.shape[0] == 1)
    values = sample(result.scan, points)
    low, high = np.percentile(values, [0.5, 99.5])
    rgb = drawing.grey(np.sqrt(np.maximum(values - low, 0)) * inside, 0, np.sqrt(high - low))
    index = np.clip(np.round(labels.grid.to_index(points)), 0, np.array(labels.grid.shape) - 1).astype(int)
    shown = labels.array[tuple(np.moveaxis(index, -1, 0))] * inside
    colours = {c.DISC + disc.number: GRADE_COLOURS[disc.pfirrmann] for disc in result.discs}
    for label in np.unique(shown)[1:]:
        drawing.outline(
            rgb, shown == label, colours.get(label, (0.3, 0.45, 0.8) if label == c.CANAL else (0.7, 0.62, 0.5))
        )
    return rgb


def _disc_section(result: DiscResult, labels: Image, disc: Disc) -> list[page.Html]:
    title = disc.name + (f": Pfirrmann {disc.pfirrmann}" if disc.pfirrmann else "")
    notes = ["Set by the user."] if disc.pfirrmann_override else []
    if disc.grade:
        chances = ", ".join(f"{n}: {p:.0%}" for n, p in enumerate(disc.grade.pfirrmann_probabilities, 1) if p >= 0.005)
        notes.append(f"The model's grade is {disc.grade.pfirrmann} ({chances}).")
        notes += [f"Probability of {name}: {p:.0%}." for name, p in disc.grade.findings.items()]
    down, back = (np.arange(axis[0], axis[-1], 0.3) for axis in (CROP_DOWN, CROP_BACK))
    figures = [drawing.picture(_outlined(result, labels, disc.frame.points(0, down[:, None], back)), 200)]
    if histogram := histogram_chart(disc):
        figures.append(drawing.chart(histogram, 320, 200))
    if disc.shape_weights is not None:
        population = result.models.arrays(shape_model.FILE)["population"]
        series = [
            Series("the model's discs", population[:, 0], population[:, 1], drawing.GREY, "points"),
            Series(disc.name, disc.shape_weights[:1], disc.shape_weights[1:2], drawing.RED, "points"),
        ]
        figures.append(drawing.chart(Chart("Shape space", "mode 1 (SD)", "mode 2 (SD)", series), 320, 200))
    return [page.tag("h2", title), page.tag("p", " ".join(notes)), page.row(*figures)]
