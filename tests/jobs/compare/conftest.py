import pytest
from samples import WordBackend, study

from dissensus.encoders import Encoder


@pytest.fixture
def backend(monkeypatch, tmp_path):
    backend = WordBackend()
    monkeypatch.setattr(Encoder, "backend", backend)
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "cache"))
    return backend


@pytest.fixture
def encoder(backend, tmp_path):
    """The folder of an encoder that runs on `backend`."""
    folder = tmp_path / "encoder"
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    return str(folder)


@pytest.fixture
def ratings_file(tmp_path):
    study().write_csv(tmp_path / "ratings.csv")
    return tmp_path / "ratings.csv"
