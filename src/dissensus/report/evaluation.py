"""The page of `evaluate -o`: one model's scores, and the paper's figures for it."""

from pathlib import Path

from dissensus.report.figures import data_chart, prediction_charts
from dissensus.report.page import figure_image, render_page
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, TITLES
from dissensus.workflows.evaluate.run import Evaluation


def evaluation_page(evaluation: Evaluation) -> str:
    ratings = evaluation.ratings
    trial = (ratings.counts, {"model": evaluation.predictions})
    charts = [data_chart(ratings), *prediction_charts([trial], ratings.scale)]
    return render_page(
        "evaluation.html",
        evaluation=evaluation,
        files=[Path(name).name for name in ratings.receipt.files],
        titles=TITLES,
        higher_is_better=HIGHER_IS_BETTER,
        charts=[(chart, figure_image(chart.figure)) for chart in charts],
    )
