"""The whole radiograph analysis, as the command line, Python and Slicer call it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinedegen.arrays import Array
from spinedegen.errors import InputError, NotMeasurable
from spinedegen.images.image import Image
from spinedegen.images.read import read_image
from spinedegen.modelset import ModelSet
from spinedegen.progress import Progress, silent
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import osteophytes, outline
from spinedegen.radiographs.balance import NO_SCALE, POSTURES, UPRIGHT, Spine, measure_balance, measure_segments
from spinedegen.radiographs.film import Film
from spinedegen.radiographs.landmark_files import Marks, read_marks
from spinedegen.radiographs.locate import Findings, add_middles, complete, locate
from spinedegen.radiographs.result import Vertebra, XrayResult
from spinedegen.radiographs.syndesmophytes import corner_shape
from spinedegen.radiographs.visits import Visit, course
from spinedegen.reports.tidy import read_result

NORMS = "norms.npz"
MAGNIFIED = "Millimetres are measured at the detector, so they are about 10 to 30% too long. Calibrate with a ruler."
UNCERTAIN_CONTOUR = (
    "The outline at a front corner is uncertain. Check it, then accept it in the panel or give it with --landmarks."
)
BODY_MM = (9, 75)  # from a child's neck to a large, magnified lumbar spine


def analyze(
    image: Image | Path | str,
    landmarks: Marks | Path | str | None = None,
    *,
    mm_per_pixel: float | None = None,
    series: str | None = None,
    posture: str = UPRIGHT,
    earlier: Sequence[tuple[float, Path | str]] = (),
    models: Path | str | None = None,
    progress: Progress = silent,
) -> XrayResult:
    """Find the landmarks of a lateral film, or take the given ones, and measure it.

    `earlier` holds (years ago, result folder) for the same patient's earlier films.
    """
    if posture not in POSTURES:
        raise InputError(f"The posture must be one of {', '.join(POSTURES)}.")
    model_set = ModelSet.load("xray", models)
    name = "" if isinstance(image, Image) else Path(image).name
    if not isinstance(image, Image):
        image = read_image(image, mm_per_pixel, series=series, want="lateral view")
    image = as_picture(image)
    film = Film.of(image)
    progress(0.1, "Finding the vertebrae")
    if landmarks is None:
        marks, findings = locate(film, model_set)
    else:
        given = landmarks if isinstance(landmarks, Marks) else read_marks(landmarks, image.grid.spacing[:0:-1], name)
        check_fit(given, image)
        marks = given.mapped(lambda xy: xy * [1, film.aspect])
        findings = complete(film, marks, model_set)
    progress(0.9, "Measuring")
    result = measure(image, marks.mapped(lambda xy: xy / [1, film.aspect]), model_set, findings, posture)
    return with_course(result, [(years, read_result(Path(folder))) for years, folder in earlier])


def with_course(result: XrayResult, earlier: Sequence[Visit]) -> XrayResult:
    return replace(result, course=course([vertebra.to_dict() for vertebra in result.vertebrae], earlier))


def as_picture(image: Image) -> Image:
    """A film saved as a volume of one slice has no usable orientation, and spacing 1 is no scale."""
    if not image.acquisition.oriented and image.acquisition.scale_source != "header":
        return image
    unknown = image.acquisition.scale_source == "header" and np.allclose(image.grid.spacing[1:], 1)
    source = None if unknown else image.acquisition.scale_source
    return replace(image, acquisition=replace(image.acquisition, scale_source=source, oriented=False))


def measure(
    image: Image,
    marks: Marks,
    models: ModelSet,
    findings: Findings | None = None,
    posture: str = UPRIGHT,
    *,
    with_shapes: bool = True,
) -> XrayResult:
    """Measure marks in input pixels, automatic or edited. This reads no pixel, and takes milliseconds."""
    findings = findings or Findings()
    _, row_mm, column_mm = image.grid.spacing
    square = marks.mapped(lambda xy: xy * [1, row_mm / column_mm])
    add_middles(square)
    scale = float(column_mm) if image.acquisition.scale_source else None
    warnings = list(findings.warnings)
    sizes = [np.linalg.norm(back - front) for front, back in _endplates(square.points)]
    if scale and sizes and not BODY_MM[0] < np.median(sizes) * scale < BODY_MM[1]:
        warnings.append(f"At this scale the vertebrae are {np.median(sizes) * scale:.0f} mm wide. Check the scale.")
    if image.acquisition.scale_source in ("ImagerPixelSpacing", "PixelSpacing of unknown calibration"):
        warnings.append(MAGNIFIED)
    if findings.implants:
        found = "; ".join(f"{level}: {', '.join(kinds)}" for level, kinds in findings.implants.items())
        warnings.append(f"There seem to be implants at or next to {found}. Check the points there.")
    spine = Spine(square.points, _forward(square.points), scale, posture, tuple(findings.hidden))
    values, reasons = measure_balance(spine)
    segments = measure_segments(spine)
    if scale is None and segments:
        reasons["disc heights in mm"] = NO_SCALE
    norms = models.arrays(NORMS)
    levels = [level for level in an.LEVELS if level in square.points] if with_shapes else []
    vertebrae = [_vertebra(level, square, findings, scale, norms) for level in levels]
    reasons |= {f"{v.level}.{name}": why for v in vertebrae for name, why in v.reasons.items()}
    pixels = square.mapped(lambda xy: xy / [1, row_mm / column_mm])
    return XrayResult(image, pixels, spine, values, segments, vertebrae, reasons, warnings, models, findings)


def _vertebra(level: str, marks: Marks, findings: Findings, scale: float | None, norms: dict[str, Array]) -> Vertebra:
    vertebra = Vertebra(level, findings.confidence.get(level), findings.implants.get(level, []))
    wanted = ["ori"] * (level in osteophytes.LEVELS) + ["shape_key", "syndesmophyte_membership"] * (
        level in an.CERVICAL
    )
    corners, contour = an.corners_of(level, marks.points[level]), marks.contours.get(level)
    try:
        if corners is None or contour is None:
            raise NotMeasurable("The body's outline is not clear enough on this film.")
        if vertebra.implants:
            raise NotMeasurable("An implant hides the body's outline.")
        if level in findings.uncertain_contours:
            raise NotMeasurable(UNCERTAIN_CONTOUR)
        if "ori" in wanted:
            own = osteophytes.measure_osteophytes(corners, contour)
            least = float(norms["least_ori"][int(level in an.LUMBAR)])
            vertebra = replace(vertebra, osteophytes=own, least_ori=least, width_mm=scale and own.width * scale)
        if "shape_key" in wanted:
            breakpoints = norms["breakpoints"][an.CERVICAL.index(level)]
            vertebra = replace(vertebra, shape=corner_shape(corners, contour, breakpoints, upper_corner=level != "C2"))
    except NotMeasurable as reason:
        missing = [name for name in wanted if name != "ori" or vertebra.osteophytes is None]
        return replace(vertebra, reasons=dict.fromkeys(missing, str(reason)))
    return vertebra


def _endplates(points: an.Points) -> list[tuple[Array, Array]]:
    pairs = [(own.get(names[0]), own.get(names[2])) for own in points.values() for names in (an.SUPERIOR, an.INFERIOR)]
    return [(front, back) for front, back in pairs if front is not None and back is not None]


def _forward(points: an.Points) -> int:
    return 1 if sum(front[0] - back[0] for front, back in _endplates(points)) > 0 else -1


def check_fit(marks: Marks, image: Image) -> None:
    """Marks in input pixels."""
    _, rows, columns = image.grid.shape
    for level, own in marks.points.items():
        for name, xy in own.items():
            if not (-0.5 <= xy[0] <= columns - 0.5 and -0.5 <= xy[1] <= rows - 0.5):
                raise InputError(f"The landmarks do not fit this film: {level} {name} lies outside it.")
    for level, contour in marks.contours.items():
        if level not in an.LEVELS or len(contour) < 4 or not np.isfinite(contour).all():
            raise InputError(f"The contour '{level}' needs a level's name and four points or more.")
    check_anatomy(marks)


def check_anatomy(marks: Marks) -> None:
    """Refuse points that no spine could have, such as a front and back that are swapped."""
    forward, previous = _forward(marks.points), None
    for level in an.LEVELS:
        own = marks.points.get(level, {})
        for front, back in _endplates({level: own}):
            along = (front - back) * [forward, 1]
            if np.linalg.norm(along) < 3 or along[0] < -0.4 * np.linalg.norm(along):
                raise InputError(f"At {level}, an endplate's front and back are swapped, or lie on one another.")
        if (corners := an.corners_of(level, own)) is not None and level not in ("C2", "S1"):
            frame = an.Frame.of(corners)
            if outline.signed_area(corners) * forward > -0.1 * frame.size**2:
                raise InputError(f"At {level}, the upper and lower points are swapped, or lie on one another.")
            if previous is not None and (frame.centre - previous) @ frame.down < 0:
                raise InputError(f"{level} lies above a higher level. Check the levels' names.")
            previous = frame.centre
