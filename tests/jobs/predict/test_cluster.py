import os
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal
from samples import study

import dissensus
from dissensus.encoders.onnx import OnnxBackend
from dissensus.jobs.predict import run as workflow

FILES = ["first.csv", "second.csv"]


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as running:
        yield running


@pytest.fixture
def expected(saved_model, monkeypatch):
    """Forty parts in two files, and what one process makes of them."""
    monkeypatch.setattr(workflow, "_ROWS_A_PART", 10)
    for seed, name in enumerate(FILES):
        study(items=200, seed=seed).write_csv(name)
    dissensus.predict(saved_model, FILES, "expected.csv")
    return pl.read_csv("expected.csv")


def after_five_parts(monkeypatch, action):
    write = workflow.write_batches

    def watched(frames):
        for number, frame in enumerate(frames, start=1):
            yield frame
            if number == 5:
                action()

    monkeypatch.setattr(workflow, "write_batches", lambda frames, path: write(watched(frames), path))


def test_two_workers_give_the_rows_of_one_process_though_one_is_killed(
    cluster, saved_model, expected, monkeypatch
):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        victim = min(client.run(os.getpid).values())
        after_five_parts(monkeypatch, lambda: os.kill(victim, signal.SIGKILL))
        dissensus.predict(saved_model, FILES, "out.csv", scheduler=cluster.scheduler_address)
        client.wait_for_workers(2)
        assert victim not in client.run(os.getpid).values()
        assert max(client.run(lambda: workflow._worker_model.cache_info().misses).values()) == 1
    assert_frame_equal(pl.read_csv("out.csv"), expected, rel_tol=1e-9)


def test_a_rerun_resumes(cluster, saved_model, expected, monkeypatch, cli):
    def interrupt():
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        after_five_parts(patch, interrupt)
        dissensus.predict(saved_model, FILES, "out.csv", scheduler=cluster.scheduler_address)
    assert not Path("out.csv").exists()
    result = cli("predict", saved_model, *FILES, "-o", "out.csv", "--scheduler", cluster.scheduler_address)
    assert "5 parts were already finished" in result.err
    assert_frame_equal(pl.read_csv("out.csv"), expected, rel_tol=1e-9)
    assert not list(Path().glob(".*"))


def test_training_encodes_on_a_local_cluster(monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    with monkeypatch.context() as patch:
        here, encode = [], OnnxBackend.encode
        patch.setattr(OnnxBackend, "encode", lambda *given: here.extend(given[1]) or encode(*given))
        spread = dissensus.train(study(items=40), workers=1)
    assert len(here) == 2, "only the probe, which the workers are held to"
    alone = dissensus.train(study(items=40))
    np.testing.assert_allclose(
        spread.predict(["a kind note"]).shares, alone.predict(["a kind note"]).shares, atol=1e-4
    )
