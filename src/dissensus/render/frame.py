"""The frame around every result's page: its answer first, then what it is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from dissensus.render.templating import environment


@dataclass(frozen=True)
class Page:
    """One result's page, which is also its section in a page of several criteria.

    Attributes:
        title: What kind of page it is.
        answer: The result, in a sentence or two.
        facts: By label, the data and the model that it is about.
        template: The body alone, with headings from `<h2>` down. It sees `context` and `anchor(name)`, which
            keeps ids apart between criteria.
        assets: Style sheets and scripts among the templates. Each is included once, scripts last.
        sections: By criterion, the pages that follow the body.
    """

    title: str
    answer: str
    facts: Mapping[str, str]
    template: str | None = None
    context: Mapping[str, object] = field(default_factory=dict)
    assets: Sequence[str] = ()
    sections: Mapping[str, "Page"] = field(default_factory=dict)


_templates = environment(
    *(f"dissensus.jobs.{job}" for job in ("audit", "budget", "compare", "evaluate", "judges", "means"))
)


def render(page: Page, *, redacted: bool = False, framed: bool = False) -> str:
    """One self-contained file. `framed` is for a notebook's `<iframe>`."""
    assets = dict.fromkeys(name for each in (page, *page.sections.values()) for name in each.assets)
    return _templates.get_template("frame.html").render(
        page=page, assets=list(assets), body=_body, redacted=redacted, framed=framed
    )


def _body(page: Page, prefix: str = "") -> Markup:
    if page.template is None:
        return Markup()
    return Markup(_templates.get_template(page.template).render(page.context, anchor=prefix.__add__))
