import pytest
from samples import study

import dissensus
from dissensus.stats.scoring.ceiling import NO_CEILING


@pytest.fixture(scope="session")
def saved_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluated") / "tone-model"
    dissensus.train(study(items=60), encoder="none", output=folder)
    return folder


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_ceiling(monkeypatch):
    """It takes longer than all the rest of a small evaluation."""
    monkeypatch.setattr("dissensus.jobs.evaluate.run.noise_ceiling", lambda *_, **__: NO_CEILING)
