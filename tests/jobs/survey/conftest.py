import pytest

from dissensus import Scale
from dissensus.jobs.survey.store import Pair, Survey

TEXTS = [
    "<script>window.ran = true</script><b>bold</b>",
    '"><img src=x onerror="window.ran = true"> {{ 7 * 7 }}',
    "=1+1 " + "long" * 60,
    "two\nlines, שלום 🙂",
]


@pytest.fixture
def survey(tmp_path):
    """The second model is the one whose top bar is 50%."""
    pairs = [
        Pair(f"item-{number}", text, "<i>before</i>" * (number % 2), [0.9, 0.1, 0.0], [0.5, 0.3, 0.2])
        for number, text in enumerate(TEXTS)
    ]
    levels = Scale(("<u>no</u>", "maybe", "yes"))
    return Survey.create(tmp_path / "survey.db", ["majority", "soft"], levels, pairs, "Is it <em>rude</em>?")
