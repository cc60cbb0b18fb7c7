"""The style of the pages' matplotlib figures, and their conversion to inline SVG."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure

COLORS = ("#1769aa", "#e07b00", "#2e933c", "#c62d42", "#7b52ab", "#8c6239", "#d6569b", "#159aa3")
_TEXT_COLOR = "#5a6875"
_PAGE_STYLE = {
    "figure.figsize": (440 / 72, 250 / 72),  # An SVG unit is 1/72 inch.
    "figure.constrained_layout.use": True,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.labelcolor": _TEXT_COLOR,
    "axes.prop_cycle": f"cycler(color={list(COLORS)})",
    "axes.xmargin": 0.02,
    "axes.ymargin": 0.02,
    "font.sans-serif": ["DejaVu Sans"],  # Bundled with matplotlib, so the layout is the same on every system.
    "font.size": 11,
    "grid.color": "#dde3e8",
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "svg.fonttype": "none",  # The browser draws the text, in any script that it has a font for.
    "svg.hashsalt": "synthgen",  # Element ids are random by default.
    "text.color": _TEXT_COLOR,
    "text.parse_math": False,  # A class name can contain dollar signs.
    "xtick.bottom": False,
    "xtick.labelcolor": _TEXT_COLOR,
    "ytick.left": False,
    "ytick.labelcolor": _TEXT_COLOR,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_NON_XML_CHARACTERS = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_FIGURE_HTML = Markup(
    '<figure class="plot"><figcaption>{title}</figcaption>{svg}<div class="legend">{legend}</div></figure>'
)
_LEGEND_ENTRY_HTML = Markup('<span><i class="swatch" style="background:{color}"></i>{name}</span>')


@contextmanager
def use_page_style() -> Iterator[None]:
    """Apply the pages' style in place of the user's matplotlib settings, and restore those on exit."""
    with style.context(_PAGE_STYLE, after_reset=True), warnings.catch_warnings():
        # matplotlib only measures the text, so a glyph that its font lacks is still displayed.
        warnings.filterwarnings("ignore", "Glyph .* missing from font", UserWarning)
        yield


def sanitize_label(text: str) -> str:
    """Replace control characters, and the other code points that XML cannot hold, with U+FFFD."""
    return _NON_XML_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)


def render_figure[Mark: Artist](
    figure: Figure,
    title: str,
    tooltips: Mapping[Mark, Sequence[str]],
    legend: Mapping[str, str] | None = None,
) -> Markup:
    """Return a <figure> element that holds `figure` as SVG. Call it inside `use_page_style`.

    Args:
        tooltips: For each artist, one text for the whole artist, or one for each of its paths.
        legend: The CSS color of each name. The legend is HTML, so that long names wrap.
    """
    for index, artist in enumerate(tooltips):
        artist.set_gid(f"tooltip-{index}")
    svg = _export_svg(figure)
    svg.attrib = {"viewBox": svg.attrib["viewBox"], "role": "img", "aria-label": title}
    # Group ids are removed, because every figure of a page would repeat them.
    groups = {group.attrib.pop("id", None): group for group in svg.iter("g")}
    for artist, texts in tooltips.items():
        group = groups[artist.get_gid()]
        for element, text in zip([group] if len(texts) == 1 else list(group), texts, strict=True):
            ElementTree.SubElement(element, "title").text = text
    entries = (_LEGEND_ENTRY_HTML.format(name=name, color=color) for name, color in (legend or {}).items())
    return _FIGURE_HTML.format(
        title=title, svg=Markup(ElementTree.tostring(svg, encoding="unicode")), legend=Markup().join(entries)
    )


def _export_svg(figure: Figure) -> ElementTree.Element:
    """Return the <svg> element in the form that HTML embeds: without namespaces or a style sheet."""
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=_NO_METADATA)
    svg = ElementTree.fromstring(buffer.getvalue())
    for element in svg.iter():
        element.tag = element.tag.rpartition("}")[2]
        if _XLINK_HREF in element.attrib:
            element.set("href", element.attrib.pop(_XLINK_HREF))
    for definitions in svg.findall("defs[style]"):  # Its `*` selector would apply to the whole page.
        svg.remove(definitions)
    return svg
