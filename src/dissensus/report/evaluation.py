"""The page of `evaluate -o`: scores beside a constant's, routing and calibration."""

from dissensus.report.charts import Chart
from dissensus.report.evaluation_charts import reliability_chart, routing_chart
from dissensus.report.figures import data_chart, prediction_charts
from dissensus.report.frame import Cell, Page
from dissensus.report.wording import data_facts
from dissensus.stats.scoring.meaning import explained, is_single_labels
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, TITLES, Estimate, written
from dissensus.workflows.evaluate.result import Evaluation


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
        Cell(written(score.value), score.interval(), "strong"),
        written(evaluation.baseline[metric]),
        Cell(
            f"{mark} {written(difference.value, signed=True)}".strip(), difference.interval(signed=True), mark
        ),
        Cell()
        if ceiling is None
        else Cell(written(ceiling), Estimate(ceiling, *ends).interval() if ends else ""),
    ]
