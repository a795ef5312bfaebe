import threading

import pytest

from dissensus.core.items import Items
from dissensus.jobs.serve.batching import Batcher, BusyError
from dissensus.jobs.serve.schemas import Limits
from dissensus.models.model import open_models


def items(*texts):
    return Items.of_texts(texts)


@pytest.fixture
def busy(model, watched):
    batcher = Batcher(open_models(model), Limits(body_bytes=1000, texts=4, waiting_requests=4))
    batcher.submit(items("hold"))
    assert watched.holding.wait(30)
    return batcher


def test_waiting_requests_merge_by_cut_and_size_and_each_gets_its_own_rows(busy, watched):
    asked = [(("a", "b"), None), (("c",), "3"), (("d", "e", "f"), None), (("g", "h"), None)]
    jobs = [busy.submit(items(*texts), cut) for texts, cut in asked]
    watched.release.set()
    for job, (texts, cut) in zip(jobs, asked, strict=True):
        assert tuple(job.result(30).to_polars()["text"]) == texts
        assert ("p_majority" in job.result().to_polars().columns) == (cut is not None)
    assert watched.batches[1:] == [["a", "b", "g", "h"], ["c"], ["d", "e", "f"]]
    assert len(watched.threads) == 1
    assert threading.current_thread() not in watched.threads


def test_long_texts_are_not_piled_into_one_batch(busy, watched):
    jobs = [busy.submit(items(letter * 400)) for letter in "abc"]
    watched.release.set()
    jobs[-1].result(30)
    assert [len(batch) for batch in watched.batches[1:]] == [2, 1]


def test_a_cancelled_request_gives_up_its_place(busy, watched):
    jobs = [busy.submit(items(text)) for text in "abcd"]
    with pytest.raises(BusyError):
        busy.submit(items("e"))
    jobs[1].cancel()
    last = busy.submit(items("f"))
    watched.release.set()
    last.result(30)
    assert watched.batches[1:] == [["a", "c", "d", "f"]]


def test_a_failure_stays_with_the_request_that_caused_it(busy, watched):
    before, broken, after = (busy.submit(items(text)) for text in ("a", "boom", "b"))
    watched.release.set()
    assert isinstance(broken.exception(30), KeyError)
    assert [job.result(30).to_polars()["text"].item() for job in (before, after)] == ["a", "b"]
