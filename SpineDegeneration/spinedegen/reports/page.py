"""Self-contained HTML pages. Text is escaped unless it is marked as `Html`."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from spinedegen import __version__

POLICY = "default-src 'none'; img-src data: 'self' file:; style-src 'unsafe-inline'"


class Html(str):
    """Markup that is safe to embed."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Html:
    """An element. In attribute names, a trailing underscore is dropped and the others become hyphens."""
    pairs = "".join(f' {k.rstrip("_").replace("_", "-")}="{escape(str(v))}"' for k, v in attributes.items())
    inner = "".join(child if isinstance(child, Html) else escape(str(child)) for child in children)
    return Html(f"<{name}{pairs}>" if name == "img" else f"<{name}{pairs}>{inner}</{name}>")


def shown(value: Any) -> str:
    """A value as tables show it: about three significant digits, and a dash for null."""
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:z.{0 if abs(value) >= 1000 else 1 if abs(value) >= 3 else 2}f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    return str(value)


def worded(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """With field names as column titles."""
    return [{name.replace("_", " "): value for name, value in row.items()} for row in rows]


def table(rows: Sequence[Mapping[str, Any]]) -> Html:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[v if isinstance(v := row.get(c), Html) else shown(v) for c in columns] for row in rows]
    body = [tag("tr", *(tag("td", cell) for cell in line)) for line in cells]
    return tag("table", tag("tr", *(tag("th", name) for name in columns)), *body)


def text_table(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, *([shown(row.get(name)) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def figure(content: Html, caption: str) -> Html:
    return tag("figure", content, tag("figcaption", caption))


def row(*children: Html) -> Html:
    return tag("div", *children, class_="row")


def by_reason(not_measurable: Mapping[str, str]) -> list[str]:
    """One sentence per reason, with the values that it withholds."""
    names: dict[str, list[str]] = {}
    for name, reason in not_measurable.items():
        names.setdefault(reason, []).append(name)
    return [
        f"{reason} ({', '.join(n[:4])}{f' and {len(n) - 4} more' if len(n) > 4 else ''})" for reason, n in names.items()
    ]


def write_page(path: Path, title: str, result: Mapping[str, Any], body: Iterable[Html]) -> None:
    """A page that opens with the result's warnings and ends with what it could not measure."""
    parts = [tag("h1", title), *(tag("p", text, class_="warning") for text in result.get("warnings", []))]
    parts += body
    if missing := by_reason(result.get("not_measurable", {})):
        parts += [tag("h2", "Not measurable"), tag("ul", *(tag("li", line) for line in missing))]
    parts.append(tag("footer", f"SpineDegeneration {__version__}. For research; not a medical device."))
    style = Html(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))
    head = Html(f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">')
    page = tag("html", tag("head", head, tag("title", title), tag("style", style)), tag("body", *parts), lang="en")
    path.write_text(f"<!doctype html>{page}", encoding="utf-8", errors="replace")
