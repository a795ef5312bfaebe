"""Networks rebuilt in 8 bits, against the libraries that their publishers use."""

import json

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array
from tiny_models import tiny_classifier

from dissensus import DissensusError
from dissensus.encoders import Encoder, bert
from dissensus.encoders.converted import converted
from dissensus.encoders.onnx import OnnxBackend

transformers = pytest.importorskip("transformers")

TEXTS = ["a kind note", "a very very cruel reply", "a plain note", "", "a " * 300]


def on_torch(name, **more):
    return Encoder.from_dict({"name": name, "revision": None, **more})


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_a_classifier_gives_what_transformers_does_and_no_text_moves_another(kind, tmp_path):
    name = tiny_classifier(kind, tmp_path / kind)
    encoder = Encoder(name)
    ours, theirs = encoder.embed(TEXTS), on_torch(name, classifier=True).embed(TEXTS)
    assert isinstance(encoder.backend, OnnxBackend)
    assert np.abs(ours.logits - theirs.logits).mean() < 0.15 * theirs.logits.std(axis=0).mean()
    assert (ours.vectors * theirs.vectors).sum(axis=1).min() > 0.995
    assert ours.truncated.tolist() == theirs.truncated.tolist() == [False] * 4 + [True]
    for row, text in enumerate(TEXTS):
        alone = encoder.backend.encode([text], lambda done: None)
        np.testing.assert_allclose(alone.logits[0], ours.logits[row], atol=1e-5)


def test_a_sentence_encoder_gives_what_sentence_transformers_does():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    encoder, texts = Encoder(name), [*TEXTS, "Ça va? 😀 Well, THAT was rude."]
    ours, theirs = encoder.embed(texts), on_torch(name).embed(texts)
    assert isinstance(encoder.backend, OnnxBackend)
    assert (ours.vectors * theirs.vectors).sum(axis=1).min() > 0.98
    assert (ours.inner * theirs.inner).sum(axis=1).min() > 0.98
    assert ours.truncated.tolist() == theirs.truncated.tolist()


def test_a_vocabulary_alone_tokenises_as_transformers_does(tmp_path):
    folder = tmp_path / "bert"
    name = tiny_classifier("bert", folder)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "kind", "##ly", "cafe", ","]
    for file in folder.glob("tokenizer*"):
        file.unlink()
    (folder / "vocab.txt").write_text("\n".join(words))
    text = "KINDLY, café 中"
    theirs = transformers.AutoTokenizer.from_pretrained(name)(text)["input_ids"]
    assert Encoder(name).backend.tokens([text])[0] == [theirs] == [[2, 5, 6, 8, 7, 1, 3]]


def test_no_weight_can_saturate_a_kernel_without_vnni(tmp_path):
    graph = onnx.load_from_string(
        converted(tiny_classifier("bert", tmp_path / "bert"), "r").graph.tobytes()
    ).graph
    largest = [
        abs(each.astype(int)).max() for each in map(to_array, graph.initializer) if each.dtype == np.int8
    ]
    assert len(largest) == 18 and 2 * 255 * max(largest) <= 32767


def test_another_architecture_runs_on_torch(tmp_path):
    name = tiny_classifier("bert", tmp_path / "bert")
    config = tmp_path / "bert/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_act": "relu"}))
    encoder = Encoder(name)
    assert encoder.embed(TEXTS).logits.shape == (5, 3) and "probe" not in encoder.to_dict()


def test_the_probe_guards_a_stored_model_and_its_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    encoder = Encoder(tiny_classifier("bert", tmp_path / "bert"))
    before = encoder.embed(TEXTS)
    stored = Encoder.from_dict(encoder.to_dict())
    np.testing.assert_array_equal(stored.embed(TEXTS).logits, before.logits)
    # Weights that wrap round do what a saturating kernel does.
    monkeypatch.setattr(bert, "LARGEST_WEIGHT", 400)
    with pytest.raises(DissensusError, match="computes differently"):
        Encoder.from_dict(encoder.to_dict()).embed(TEXTS)
    encoder.remote = map
    with pytest.raises(DissensusError, match="computes differently"):
        encoder.embed(TEXTS)
