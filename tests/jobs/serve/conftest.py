import threading

import pytest
from samples import study

import dissensus


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "model"
    dissensus.train(study(), encoder="none").save(folder)
    return folder


@pytest.fixture
def model(model_folder):
    return dissensus.load(model_folder)


class Watched:
    """Records a model's batches. The text "hold" keeps it busy until `release`, and "boom" breaks it."""

    def __init__(self, predict_items):
        self.predict_items = predict_items
        self.batches, self.threads = [], set()
        self.holding, self.release = threading.Event(), threading.Event()

    def __call__(self, items, cut=None):
        texts = items.frame["text"].to_list()
        self.batches.append(texts)
        self.threads.add(threading.current_thread())
        if "hold" in texts:
            self.holding.set()
            assert self.release.wait(30)
        if "boom" in texts:
            raise KeyError(texts)
        return self.predict_items(items, cut=cut)


@pytest.fixture
def watched(model, monkeypatch):
    watched = Watched(model.predict_items)
    monkeypatch.setattr(type(model), "predict_items", watched)
    yield watched
    watched.release.set()
