"""The page of `evaluate -o`: scores beside a constant's, routing and calibration."""

from functools import partial

from dissensus.core.estimate import Estimate
from dissensus.jobs.evaluate.charts import reliability_chart, routing_chart
from dissensus.jobs.evaluate.figures import data_chart, prediction_charts
from dissensus.jobs.evaluate.result import Evaluation
from dissensus.render.blocks import Cell, Chart
from dissensus.render.frame import Page
from dissensus.render.numbers import data_facts, span, written
from dissensus.stats.scoring.meaning import explained, is_single_labels
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, TITLES


def page(evaluation: Evaluation, *, redact: bool = False) -> Page:
    name = "" if redact else evaluation.name
    subject = "Model" if evaluation.model else "Predictions"
    about = ": ".join(filter(None, [name, evaluation.model])) or "made elsewhere"
    ceilings = any(metric in evaluation.ceiling.scores for metric in evaluation.judged)
    drawn = charts(evaluation)
    return Page(
        "Evaluation",
        str(evaluation.routing or evaluation.verdict),
        data_facts(evaluation.ratings, redact=redact) | {subject: about},
        "evaluation.html",
        {
            "evaluation": evaluation,
            "headers": ["Metric", subject, "Constant", "Difference", *["Noise ceiling"] * ceilings],
            "rows": [_row(evaluation, metric)[: 4 + ceilings] for metric in evaluation.judged],
            "ceilings": ceilings,
            "not_judged": explained(evaluation.not_judged),
            "routing_charts": [chart for chart in drawn if chart.name == "routing"],
            "charts": [chart for chart in drawn if chart.name != "routing"],
        },
    )


def charts(evaluation: Evaluation) -> list[Chart]:
    ratings, predictions = evaluation.ratings, evaluation.predictions
    drawn = [
        evaluation.routing and routing_chart(evaluation.routing),
        None if is_single_labels(predictions) else reliability_chart(ratings, predictions),
        *prediction_charts([(ratings.counts, {"": predictions})], ratings.scale, evaluation.not_judged),
        data_chart(ratings),
    ]
    return [chart for chart in drawn if chart]


def _row(evaluation: Evaluation, metric: str) -> list[str | Cell]:
    score, difference = evaluation.scores[metric], evaluation.differences[metric]
    mark = evaluation.outcomes[metric].replace("unclear", "")
    ceiling, ends = evaluation.ceiling.scores.get(metric), evaluation.ceiling.ranges.get(metric)
    return [
        f"{TITLES[metric]} {'↑' if metric in HIGHER_IS_BETTER else '↓'}",
        Cell(written(score.value), span(score, written), "strong"),
        written(evaluation.baseline[metric]),
        Cell(
            f"{mark} {written(difference.value, signed=True)}".strip(),
            span(difference, partial(written, signed=True)),
            mark,
        ),
        Cell()
        if ceiling is None
        else Cell(written(ceiling), span(Estimate(ceiling, *ends), written) if ends else ""),
    ]
