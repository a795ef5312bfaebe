"""The table of scores that `train`, `evaluate` and `demo` print."""

from typing import TYPE_CHECKING

from dissensus.render import terminal

if TYPE_CHECKING:
    from dissensus.models.assessment import Assessment
    from dissensus.models.model import Model
    from dissensus.stats.scoring.ceiling import Ceiling


def print_training(model: "Model") -> None:
    for sentence in model.method.details():
        terminal.say(sentence)
    terminal.say(f"Held-out figures. {model.held_out_basis}")
    print_scores(model.held_out)


def print_scores(assessment: "Assessment", ceiling: "Ceiling | None" = None) -> None:
    from dissensus.render.numbers import written
    from dissensus.stats.scoring.meaning import explained
    from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, IN_PROSE

    terminal.print_table(*assessment.table())
    higher = [IN_PROSE[name] for name in assessment.judged if name in HIGHER_IS_BETTER]
    direction = (
        f"Higher is better for {', '.join(higher)}; otherwise lower." if higher else "Lower is better."
    )
    terminal.say(f"{direction} The difference is the score less the constant's, as a 95% interval.", "dim")
    if "disagree_f1" in assessment.judged:
        terminal.say('The constant\'s F1 is that of always answering "disagree".', "dim")
    for sentence in explained(assessment.not_judged):
        terminal.say(sentence, "dim")
    if ceiling and (names := [name for name in assessment.judged if name in ceiling.scores]):
        figures = [
            f"{IN_PROSE[name]} {written(ceiling.scores[name])}"
            + (" ({} to {})".format(*map(written, ceiling.ranges[name])) if name in ceiling.ranges else "")
            for name in names
        ]
        terminal.say(f"Noise ceiling, which a perfect model would score (90% range): {', '.join(figures)}.")
        if ceiling.warning:
            terminal.say(ceiling.warning, "yellow")
    if assessment.truncated:
        terminal.say(
            f"{assessment.truncated:,} of {assessment.items:,} texts were cut at the encoder's length."
        )
    terminal.say(assessment.verdict, "bold")
