"""The three files that every analysis writes."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from spinedegen.reports import folder, page

Files: TypeAlias = Mapping[str, Callable[[Path], Any]]  # a name, and what writes that file


def write_report(
    out: Path | str,
    title: str,
    content: Mapping[str, Any],
    rows: Iterable[Mapping[str, Any]],
    body: Iterable[page.Html],
    files: Files | None = None,
    **options: Any,
) -> None:
    """The result, its table, its page and further `files`. The options are those of `folder.result_folder`."""
    with folder.result_folder(out, **options) as scratch:
        folder.write_json(scratch / folder.RESULT, content)
        folder.write_csv(scratch / folder.MEASUREMENTS, rows)
        page.write_page(scratch / folder.REPORT, title, content, body)
        for name, write in (files or {}).items():
            write(scratch / name)
