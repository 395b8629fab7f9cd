"""Both stages together: a film's landmarks and contours, and what could not be seen."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.errors import InputError
from spinedegen.modelset import ModelSet
from spinedegen.radiographs import anatomy as an
from spinedegen.radiographs import outline
from spinedegen.radiographs.detect import NOT_A_SPINE, detect
from spinedegen.radiographs.film import Film
from spinedegen.radiographs.landmark_files import Marks
from spinedegen.radiographs.refine import Refined, refine

# A point is hidden if its doubt, as a share of the endplate's length, is above this.
MOST_DOUBT, MOST_DOUBT_C1 = 0.14, 0.24
# An endplate's contrast, over that of its region's clearer ones. Below the first it is hidden, and up to
# the second it must have less doubt: under a shoulder the network guesses, and is too sure of its guess.
LEAST_CONTRAST, FULL_CONTRAST = 0.17, 0.33
ENDPLATES = {an.SUPERIOR: [0, 1], an.INFERIOR: [3, 2]}
MOST_INDEX_DOUBT = 0.08
LEAST_IMPLANT_AREA = 0.06
SURE = 0.8
UNCERTAIN = {
    name: f"The {name} levels are uncertain. Check their names on the film." for name in ("cervical", "lumbar")
}


@dataclass
class Findings:
    """What the networks saw besides the marks."""

    confidence: dict[str, float] = field(default_factory=dict)
    implants: dict[str, list[str]] = field(default_factory=dict)  # level → kinds at or next to it
    hidden: list[str] = field(default_factory=list)  # levels found, but too faint for some of their points
    warnings: list[str] = field(default_factory=list)
    uncertain_contours: list[str] = field(default_factory=list)  # levels whose front corners may hide a spur, or not


def locate(film: Film, models: ModelSet) -> tuple[Marks, Findings]:
    """Marks in the film's square pixels. A film and its mirror image are looked at the same way round."""
    if not film.brighter_on_the_right:
        return _locate(film, models)
    marks, findings = _locate(Film(film.array[:, ::-1], film.aspect), models)
    return marks.mapped(lambda xy: xy * [-1, 1] + [film.size[0] - 1, 0]), findings


def _locate(film: Film, models: ModelSet) -> tuple[Marks, Findings]:
    chain = detect(film, models)
    marks, findings = Marks(), Findings(dict(chain.confidence))
    refined = {level: refine(film, level, chain.corners(level), models) for level in chain.bodies}
    visible = _visible_endplates(film, refined)
    for level, own in refined.items():
        for names, ends in ENDPLATES.items():
            if (level, names) in visible:
                for name, xy in zip(names[::2], own.points[ends]):
                    marks.add(level, name, xy)
            elif names[0] in an.POINTS[level] and level not in findings.hidden:
                findings.hidden.append(level)
        if level == "C2" and level in marks.points:
            for owner, name, n in (("C1", an.TUBERCLE, 4), ("C2", an.CENTROID, 5)):
                if own.doubt[n] < MOST_DOUBT_C1 and film.contains(own.points[n]):
                    marks.add(owner, name, own.points[n])
                else:
                    findings.hidden.append(owner)
        if level not in findings.hidden:
            _take(own, level, marks, findings)
    add_middles(marks)
    if max(sum(level in marks.points for level in region) for region in (an.CERVICAL, an.LUMBAR)) < 3:
        raise InputError(NOT_A_SPINE)
    for name, region in (("cervical", an.CERVICAL), ("lumbar", an.LUMBAR)):
        chances = [chain.confidence[level] for level in region if level in marks.points]
        if chances and (np.median(chances) < SURE or region[0 if name == "cervical" else -1] not in marks.points):
            findings.warnings.append(UNCERTAIN[name])
    return marks, findings


def _visible_endplates(film: Film, refined: dict[str, Refined]) -> set[tuple[str, tuple[str, ...]]]:
    contrast = {
        (level, names): _contrast(film, *own.points[ends])
        for level, own in refined.items()
        for names, ends in ENDPLATES.items()
        if names[0] in an.POINTS[level] and film.contains(own.points[ends]).all()
    }
    visible: set[tuple[str, tuple[str, ...]]] = set()
    for (level, names), value in contrast.items():
        region = [other for (name, _), other in contrast.items() if (name in an.LEVELS[:9]) == (level in an.LEVELS[:9])]
        share = value / max(float(np.percentile(region, 75)), 1e-9) * (2 if level in ("L5", "S1") else 1)  # the pelvis
        doubt = np.sqrt(np.mean(refined[level].doubt[ENDPLATES[names]] ** 2))
        if share > LEAST_CONTRAST and doubt < MOST_DOUBT * min(1, share / FULL_CONTRAST):
            visible.add((level, names))
    if not any(level in an.LUMBAR for level, _ in visible):  # a neck ends where the shoulders hide it
        lost = [n for n, level in enumerate(an.LEVELS) if n > 4 and (level, an.SUPERIOR) not in visible]
        visible = {(level, names) for level, names in visible if an.LEVELS.index(level) < min(lost)}
    return visible


def _contrast(film: Film, front: Array, back: Array) -> float:
    """How sharply the grey level changes across an endplate, along most of its length."""
    along = (back - front) / 50
    across = np.array([-along[1], along[0]])
    strip = film.window(front + 5.5 * along - 12.5 * across, np.array([along, across]), (26, 40))
    return float(np.median(np.ptp(ndimage.gaussian_filter(strip, (1.3, 5), order=(1, 0))[7:19], axis=0)))


def complete(film: Film, marks: Marks, models: ModelSet) -> Findings:
    """Give placed landmarks the contours and midpoints that they lack."""
    findings = Findings()
    for level, points in marks.points.items():
        corners = an.corners_of(level, points)
        if corners is not None and level not in marks.contours and level != "S1":
            refined = refine(film, level, corners, models, recentre=False)
            apart = np.linalg.norm(refined.points[:4] - corners, axis=1)[2 if level == "C2" else 0 :]
            if refined.doubt[2:4].mean() < MOST_DOUBT and apart.max() < 0.25 * an.Frame.of(corners).size:
                _take(refined, level, marks, findings)
    add_middles(marks)
    return findings


def _take(refined: Refined, level: str, marks: Marks, findings: Findings) -> None:
    if refined.contour is not None:
        marks.contours[level] = refined.contour
        findings.uncertain_contours += [level] * int(refined.index_doubt > MOST_INDEX_DOUBT)
    if kinds := [kind for kind, area in zip(an.IMPLANTS, refined.implants) if area > LEAST_IMPLANT_AREA]:
        findings.implants[level] = kinds


def add_middles(marks: Marks) -> None:
    """An endplate's midpoint lies on the contour, halfway between its corners."""
    for level, points in marks.points.items():
        for front, middle, back in (an.SUPERIOR, an.INFERIOR):
            if front in points and back in points and middle not in points:
                halfway, along = (points[front] + points[back]) / 2, points[back] - points[front]
                met: Array | None = None
                if level in marks.contours:
                    met = outline.crossing(marks.contours[level], halfway, along[::-1] * [1, -1])
                near = met is not None and np.linalg.norm(met - halfway) < 0.25 * np.linalg.norm(along)
                points[middle] = met if met is not None and near else halfway
