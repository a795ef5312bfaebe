"""Results that have a page and figures."""

import importlib
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Reported:
    """Gives a result `plot()`, a display in Jupyter, and its page in `to_html`.

    `report` names the module of `dissensus.render` that draws it, with two functions:
    `page(result, *, redact) -> Page` and `charts(result) -> list[Chart]`. It loads on first use, so a result
    depends on no drawing code.
    """

    drawn_by: ClassVar[str]

    def plot(self) -> "dict[str, Figure]":
        """Matplotlib figures by name, each as wide as a paper's column. Save one with `savefig`."""
        return _pages().figures_of(self)

    def _repr_html_(self) -> str | None:
        return _pages().in_notebook(self)


def _pages() -> Any:
    return importlib.import_module("dissensus.render.pages")
