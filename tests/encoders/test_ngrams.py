import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from dissensus.encoders.ngrams import Vocabulary

TEXTS = [
    "The quick brown foxes jumped!",
    "these quick brown dogs, these dogs",
    "Crème brûlée?",
    "привет world",
]


def test_likeness_equals_scikit_learns_tfidf():
    characters = TfidfVectorizer(analyzer=character_grams, sublinear_tf=True).fit_transform(TEXTS)
    words = TfidfVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2), sublinear_tf=True).fit_transform(
        TEXTS
    )
    rows = Vocabulary.fit(TEXTS).transform(TEXTS)
    expected = (characters @ characters.T + words @ words.T) / 2
    np.testing.assert_allclose((rows @ rows.T).toarray(), expected.toarray(), atol=1e-6)


def character_grams(text):
    padded = [f" {word} " for word in text.lower().split()]
    return [word[at : at + n] for word in padded for n in range(2, 6) for at in range(len(word) - n + 1)]


@given(st.lists(st.text(max_size=12) | st.sampled_from(TEXTS), min_size=1, max_size=6))
def test_a_texts_row_does_not_depend_on_its_neighbours(texts):
    together = VOCABULARY.transform(texts).toarray()
    alone = np.vstack([VOCABULARY.transform([text]).toarray() for text in texts])
    np.testing.assert_array_equal(together, alone)


def test_more_texts_than_fit_in_one_batch():
    weights = np.arange(len(VOCABULARY), dtype=np.float32)[:, None]
    expected = np.tile(VOCABULARY.transform(TEXTS) @ weights, (700, 1))
    np.testing.assert_array_equal(VOCABULARY.project(TEXTS * 700, weights)[0], expected)


VOCABULARY = Vocabulary.fit(TEXTS)
