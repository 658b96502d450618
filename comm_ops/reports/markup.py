"""HTML and SVG built so that a plain string can only ever be text."""

import html

from comm_ops.reports.wording import printable


class Markup(str):
    """A string that is already HTML."""


def tag(name: str, *children: str, **attributes: str | float) -> Markup:
    """`class_="a"` gives class="a", and `fill_opacity=1` gives fill-opacity="1"."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
    )
    content = "".join(child if isinstance(child, Markup) else _escape(child) for child in children)
    return Markup(f"<{name}{written}>{content}</{name}>")


def _attribute(value: str | float) -> str:
    return _escape(value) if isinstance(value, str) else f"{round(value, 2):g}"


def _escape(text: str) -> str:
    return html.escape(printable(text))
