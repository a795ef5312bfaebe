from threading import Event

from dissensus.core.cores import side_jobs


def test_a_side_job_runs_beside_the_block(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    signal = Event()
    with side_jobs() as start:
        heard = start(lambda: signal.wait(30))
        signal.set()
    assert heard.result()


def test_on_one_core_a_side_job_ends_before_the_block_goes_on(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with side_jobs() as start:
        assert start(lambda: Event().wait(0.05)).done()
