import numpy as np
import pytest
from samples import ratings_from_counts

from dissensus.stats.words import contested_words

CALM, MIDDLING, SPLIT = [[5, 1, 0, 0, 0], [0, 0, 0, 1, 5]], [[0, 2, 2, 2, 0]], [[3, 0, 0, 0, 3]]


def words(*kinds, clusters=None):
    """Each kind is its counts, which take turns, its text and its number of items."""
    rows = [(counts[n % len(counts)], text) for counts, text, items in kinds for n in range(items)]
    texts = [text.format(number) for number, (_, text) in enumerate(rows)]
    return contested_words(ratings_from_counts([counts for counts, _ in rows], texts), clusters, 0)


def test_a_word_is_found_once_whatever_its_case_and_its_company():
    (found,) = words(
        (CALM, "it is fine {}", 200), (SPLIT, "It is IRONY, surely {}", 15), (SPLIT, "irony surely {}", 10)
    )
    assert (found.word, found.texts) == ("irony", 25)
    assert (found.disagreement, found.elsewhere) == pytest.approx((4.8, 1 / 6))


def test_a_pair_is_found_where_neither_word_tells():
    found = words((CALM, "you know, people {}", 2000), (SPLIT, "you people know {}", 20))
    assert [each.word for each in found] in (["people know"], ["you people"])


def test_a_word_that_only_marks_the_middle_of_the_scale_is_told_apart():
    others = (CALM, "plain {}", 200), (MIDDLING, "plain {}", 60), (MIDDLING, "maybe {}", 60)
    assert [(each.word, each.only_middle) for each in words(*others)] == [("maybe", True)]
    assert [(each.word, each.only_middle) for each in words(*others, (SPLIT, "irony {}", 20))] == [
        ("irony", False)
    ]


def test_chinese_needs_no_spaces():
    assert words((CALM, "今天很好{}", 100), (SPLIT, "今天讽刺{}", 20))[0].word in "讽刺"


def test_copies_and_clusters_are_no_more_evidence():
    assert words((CALM, "fine {}", 200), (SPLIT, "irony", 40)) == []
    kinds = (CALM, "fine {}", 140), (SPLIT, "fine {}", 40), (SPLIT, "irony {}", 20)
    assert len(words(*kinds)) == 1
    assert words(*kinds, clusters=np.arange(200) // 20) == []
