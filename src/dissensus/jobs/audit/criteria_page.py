"""The audit of several criteria: how they compare and correlate, then a section each."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dissensus.jobs.audit.criteria import Audits
from dissensus.jobs.audit.tables import correlations_table, criteria_table
from dissensus.render import criteria
from dissensus.render.frame import Page

if TYPE_CHECKING:
    from dissensus.render.blocks import Chart


def page(results: Audits, *, redact: bool = False) -> Page:
    results = results.redacted() if redact else results
    whole = criteria.page(results)
    # The sections share the size that one audit's page may have.
    sections = {
        name: replace(each, context={**each.context, "room": 1 / len(results)})
        for name, each in whole.sections.items()
    }
    facts = {name: fact + " on each criterion" * (name == "Data") for name, fact in whole.facts.items()}
    context = {"comparison": criteria_table(results), "correlations": correlations_table(results)}
    return replace(
        whole,
        answer=results.summary,
        facts=facts,
        template="audit_criteria.html",
        context=context,
        sections=sections,
    )


def charts(results: Audits) -> "list[Chart]":
    from dissensus.jobs.audit.charts import forest
    from dissensus.render.blocks import Chart

    own = []
    if rows := results.comparison.drop_nulls("alpha").select("criterion", "alpha", "low", "high").rows():
        own.append(Chart("criteria", "Agreement by criterion", "", forest(rows, "Alpha, 95% interval")))
    return own + criteria.charts(results)
