"""Figures for pages, notebooks and papers alike. None touches pyplot, so none needs a display."""

import base64
import io
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from html import escape

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dissensus.render.numbers import clip

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#999933")
GREY = "#8a94a0"
# Inches. Shrunk to a paper's column or to a phone, ten-point type is still readable.
_WIDTH = 4.0


class Figures(dict[str, Figure]):
    """What `plot()` returns. A notebook shows them all."""

    def _repr_html_(self) -> str:
        return " ".join(
            f'<img src="{as_image(figure)}" alt="{escape(name)}" title="{escape(name)}">'
            for name, figure in self.items()
        )


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Jupyter shows a plain figure only once pyplot is in use."""
        drawn = io.BytesIO()
        self.savefig(drawn, format="png", dpi=120)
        return drawn.getvalue()


def new_figure(height: float = 3.2) -> Figure:
    """One column wide. Panels go under each other, or into several charts."""
    return _NotebookFigure(figsize=(_WIDTH, height), layout="constrained")


def new_axes(height: float = 3.2) -> tuple[Figure, Axes]:
    figure = new_figure(height)
    return figure, tidy(figure.subplots())


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8ecf0", linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def label(words: str, most: int = 24) -> str:
    """Users' words for a figure: short, printable, and with no dollar sign that starts a formula."""
    printable = "".join(each if each.isprintable() else " " for each in words)
    # A legend skips a label that starts with an underscore.
    return " " * words.startswith("_") + clip(printable, most).replace("$", r"\$")


def labels(names: Sequence[str], most: int = 24) -> list[str]:
    """Like `label`, but long names that start alike keep the part that differs.

    >>> labels(["research/assistant-13b-chat-step-1000", "research/assistant-13b-chat-step-1500", "base"])
    ['research…1000', 'research…1500', 'base']
    """
    short = _told_apart(set(names), most)
    return [label(short[name], most) for name in names]


def _told_apart(names: set[str], most: int) -> dict[str, str]:
    alike = defaultdict(list)
    for name in names:
        alike[clip(name, most)].append(name)
    short: dict[str, str] = {}
    for clipped, family in alike.items():
        if len(family) == 1 or most < 6:
            short |= dict.fromkeys(family, clipped)
            continue
        shared, kept = os.path.commonprefix(family), most // 3  # noqa: RUF071
        # The word that differs is shown whole, unless it is a long one.
        start = max(len(re.sub(rf"[^\W_]{{1,{kept}}}$", "", shared)), kept + 1)
        rests = _told_apart({name[start:] for name in family}, most - kept - 1)
        short |= {name: f"{name[:kept]}…{rests[name[start:]]}" for name in family}
    return short


def as_image(figure: Figure) -> str:
    """An SVG as a data URI, for an `<img>`, inside which no script can run."""
    drawn = io.BytesIO()
    # Words stay text, so the browser's fonts draw the scripts that matplotlib's lack.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "dissensus"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
