"""The page that belongs to each kind of result."""

from dissensus.core.errors import DissensusError
from dissensus.report.audit import audit_page
from dissensus.report.compare import comparison_page
from dissensus.report.evaluation import evaluation_page
from dissensus.report.replay import replay_page
from dissensus.workflows.audit.result import Audit
from dissensus.workflows.compare.result import Comparison
from dissensus.workflows.evaluate.run import Evaluation
from dissensus.workflows.spending.replay_result import Replay


def to_html(result: Audit | Comparison | Evaluation | Replay, *, redact: bool = False) -> str:
    """The self-contained page that the command writes with `-o`.

    `redact` hides an audit's texts and rater ids. The other pages show neither.
    """
    match result:
        case Audit():
            return audit_page(result, redact=redact)
        case Comparison():
            return comparison_page(result)
        case Evaluation():
            return evaluation_page(result)
        case Replay():
            return replay_page(result)
    raise DissensusError(
        f"to_html takes the result of audit, compare, evaluate or replay, not {type(result).__name__}."
    )
