"""A batch's tidy table and gallery, made from its case folders."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spinedegen.batch import state
from spinedegen.batch.cases import Case
from spinedegen.batch.state import Batch, Status
from spinedegen.errors import InputError
from spinedegen.reports import folder, page
from spinedegen.reports.scan_files import PREVIEW
from spinedegen.reports.tidy import read_result, tidy_rows

TABLE, GALLERY = "cohort.csv", "index.html"
COLUMNS = ("case", "status", "reason", "level", "measurement", "value")
PER_PAGE = 300
ORDER = (state.FAILED, state.REFUSED, state.DONE, state.CORRECTED, state.PENDING, state.ACCEPTED)


@dataclass(frozen=True, slots=True)
class Entry:
    case: Case
    status: Status
    warnings: tuple[str, ...] = ()
    certainty: float = 1.0

    @property
    def rank(self) -> tuple[int, int, float]:
        return ORDER.index(self.status.status), -len(self.warnings), self.certainty


def certainty(result: Mapping[str, Any]) -> float:
    """The least sure of a result's level names, grades and estimates."""
    chances = [vertebra["confidence"] for vertebra in result.get("vertebrae", []) if vertebra["level"][0] != "T"]
    chances += [max(disc["pfirrmann_probabilities"] or [0]) for disc in result.get("discs", [])]
    chances += [max(p, 1 - p) for p in [result.get("oa_probability")] if p is not None]
    return min((chance for chance in chances if chance is not None), default=1.0)


def read_entry(batch: Batch, case: Case, status: Status | None = None) -> tuple[Entry, dict[str, Any]]:
    """With the case's result, which is empty if it has none."""
    status = status or state.read_status(batch.out / case.folder)
    try:
        result = read_result(batch.out / case.folder) if status.status in state.WITH_RESULT else {}
    except InputError as error:
        status, result = Status(state.FAILED, str(error)), {}
    return Entry(case, status, tuple(result.get("warnings", ())), certainty(result)), result


def write_cohort(batch: Batch, unrecorded: Mapping[str, Status] | None = None) -> Counter[str]:
    """Returns the count of each status. A table that the user has edited is kept under another name."""
    entries: list[Entry] = []

    def rows() -> Iterator[dict[str, Any]]:
        for case in batch.cases:
            entry, result = read_entry(batch, case, (unrecorded or {}).get(case.name))
            entries.append(entry)
            start = {"case": case.name, "status": entry.status.status}
            yield start | {"reason": " ".join(filter(None, [entry.status.reason, *entry.warnings]))}
            for row in tidy_rows(result):
                yield start | row | {"reason": _why_missing(result, row) if row["value"] is None else ""}

    with folder.result_folder(batch.out, keep_edits=True) as scratch:
        folder.write_csv(scratch / TABLE, rows(), COLUMNS)
        counts = Counter(entry.status.status for entry in entries)
        _write_gallery(sorted(entries, key=lambda entry: entry.rank), counts, scratch)
    return counts


def _why_missing(result: Mapping[str, Any], row: Mapping[str, Any]) -> str:
    return result["not_measurable"].get(f"{row['level']}.{row['measurement']}".lstrip("."), "")


def accept(batch: Batch, case: Case) -> None:
    """Mark a case whose reviewed result has been written. `write_cohort` then brings the table up to date."""
    own = batch.out / case.folder
    state.write_status(own, replace(state.read_status(own), status=state.ACCEPTED, reason=""))


def _write_gallery(entries: list[Entry], counts: Counter[str], out: Path) -> None:
    starts = range(0, len(entries), PER_PAGE)
    names = [GALLERY if start == 0 else f"index-{start // PER_PAGE + 1}.html" for start in starts]
    links = page.tag(
        "p", *(page.tag("a", f"page {n} ", href=name) for n, name in enumerate(names, 1) if len(names) > 1)
    )
    summary = page.tag(
        "p", ", ".join(f"{n} {status}" for status, n in counts.most_common()), ". Doubtful cases come first."
    )
    for name, start in zip(names, starts):
        cards = page.row(*map(_card, entries[start : start + PER_PAGE]))
        page.write_page(out / name, "Cohort", {}, [summary, links, cards])


def _card(entry: Entry) -> page.Html:
    own, parts = entry.case.folder, [page.tag("b", entry.case.name), page.tag("p", entry.status.status)]
    if entry.status.status in state.WITH_RESULT:
        picture = page.tag("img", src=f"{own}/{PREVIEW}", loading="lazy", alt="report")
        parts.append(page.tag("a", picture, href=f"{own}/{folder.REPORT}"))
    notes = [page.tag("p", text, class_="warning") for text in (entry.status.reason, *entry.warnings) if text]
    return page.tag("div", *parts, *notes, class_="card")
