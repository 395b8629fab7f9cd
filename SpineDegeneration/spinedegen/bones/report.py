"""The files of a bone result."""

from pathlib import Path
from typing import Unpack

import numpy as np
from scipy import ndimage

from spinedegen.arrays import Array
from spinedegen.bones.analysis import MAPS
from spinedegen.bones.any_bone import BoneResult
from spinedegen.bones.result import PAINTS, SEGMENTS, KneeResult
from spinedegen.bones.spherical import SphericalMap
from spinedegen.images.image import SAGITTAL, Acquisition, Grid
from spinedegen.images.resample import NEAREST, resample
from spinedegen.meshes import Mesh
from spinedegen.reports import drawing, page
from spinedegen.reports.report import Files, write_report
from spinedegen.reports.scan_files import Saving, scan_files
from spinedegen.reports.tidy import tidy_rows

PIXEL_MM = 0.5
NOTE = (
    "The probability is that of Kellgren-Lawrence grade 2 or more "
    "in a group like the training knees, a third of which had it. "
    "It depends on the outline: compare only knees that were scanned and segmented alike."
)


def write_result(result: KneeResult, out: Path | str, *, dicom: bool = False, **saving: Unpack[Saving]) -> None:
    content, sections = result.to_dict(), _sections(result)
    meshes = {bone: result.mesh(bone) for bone in result.maps}
    body = [page.table(result.summary()), page.tag("p", NOTE)]
    body.append(page.row(*(page.figure(picture, name) for name, picture in sections.items())))
    for paint in meshes["femur"].values:
        words, limit = PAINTS[paint]
        views = [page.figure(_joint_view(result.maps[bone], mesh, paint, limit), bone) for bone, mesh in meshes.items()]
        body += [page.tag("h2", words), page.row(*views)]
    body += _map_pictures(result.maps)
    acquisition = result.scan.acquisition if result.scan else Acquisition()
    files = {
        **scan_files(content, result.labels, SEGMENTS, acquisition, sections["sagittal"], dicom),
        **_shape_files(result.maps, meshes),
    }
    write_report(out, "Knee osteoarthritis from bone shape", content, tidy_rows(content), body, files, **saving)


def write_bone(result: BoneResult, out: Path | str) -> None:
    content, maps = result.to_dict(), {"bone": result.encoded}
    body = [page.table(result.summary()), *_map_pictures(maps)]
    files = _shape_files(maps, {"bone": result.encoded.to_mesh(size=112)})
    write_report(out, "Spherical map", content, tidy_rows(content), body, files)


def map_picture(encoded: SphericalMap) -> Array:
    """Over its maximum, as in the paper."""
    return drawing.grey(encoded.radii, 0, encoded.radii.max())[..., 0]


def _map_pictures(maps: dict[str, SphericalMap]) -> list[page.Html]:
    pictures = [page.figure(drawing.picture(map_picture(own), 224), bone) for bone, own in maps.items()]
    return [page.tag("h2", "Spherical maps"), page.row(*pictures)]


def _shape_files(maps: dict[str, SphericalMap], meshes: dict[str, Mesh]) -> Files:
    arrays: dict[str, Array] = {}
    for bone, own in maps.items():
        arrays |= {
            f"{bone}_radii_mm": own.seen_radii,
            f"{bone}_centre_lps_mm": own.pose.centre,
            f"{bone}_axes": own.pose.axes,
            f"{bone}_scale": np.array(own.pose.scale),
        }
    stored: Files = {MAPS: lambda path: np.savez(path, allow_pickle=False, **arrays)}
    return {**stored, **{f"{bone}.vtp": mesh.write for bone, mesh in meshes.items()}}


def _sections(result: KneeResult) -> dict[str, page.Html]:
    """The segmentation in three planes, over the scan if there is one."""
    femur, patella = (result.maps[bone].pose.centre for bone in ("femur", "patella"))
    figures = {}
    for name, order, through in (
        ("sagittal", [0, 1, 2], patella),
        ("coronal", [2, 1, 0], femur),
        ("axial", [1, 2, 0], patella),
    ):
        axes = SAGITTAL[:, order]
        centre = femur + [0, 0, -15] + axes[:, 0] * ((through - femur - [0, 0, -15]) @ axes[:, 0])
        grid = Grid.around(centre[None], axes, np.full(3, PIXEL_MM), np.array([0, 68, 68]))
        labels = resample(result.labels, grid, NEAREST).array[0]
        values = np.sqrt(np.maximum(resample(result.scan, grid).array[0], 0)) if result.scan else (labels > 0) * 1.0
        rgb = drawing.grey(values, 0, np.percentile(values, 99.5) if result.scan else 3)
        for segment in SEGMENTS:
            drawing.outline(rgb, labels == segment.label, segment.colour)
        figures[name] = drawing.picture(rgb, 320)
    return figures


def _joint_view(encoded: SphericalMap, mesh: Mesh, paint: str, limit: float) -> page.Html:
    """The bone seen from the joint, shaded and coloured. Nearer points are drawn over further ones."""
    local = encoded.pose.to_local(mesh.points)
    light = 0.45 + 0.55 * abs(mesh.normals @ encoded.pose.axes[:, 2])
    colours = drawing.diverging(mesh.values[paint], limit) * light[:, None]
    size = int(np.sqrt(len(local)))
    channels = np.column_stack([local, colours]).T.reshape(6, size, size)
    points = np.column_stack([ndimage.zoom(channel, (1.5, 3), order=1).ravel() for channel in channels])
    points = points[np.argsort(points[:, 2])]
    x, y = (np.round((points[:, :2] - points[:, :2].min(0)) / PIXEL_MM).astype(int) + 2).T
    rgb = np.full((y.max() + 3, x.max() + 3, 3), 255, np.uint8)
    steps = np.argwhere(np.ones((3, 3))) - 1
    rgb[(y[:, None] + steps[:, 0]).ravel(), (x[:, None] + steps[:, 1]).ravel()] = np.repeat(
        points[:, 3:], len(steps), 0
    )
    return drawing.picture(rgb, round(len(rgb) * 1.6))
