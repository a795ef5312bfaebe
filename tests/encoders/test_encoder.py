import os
import socket
import subprocess
import sys

import huggingface_hub
import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array
from tiny_models import tiny_bert

from dissensus import DissensusError, DissensusWarning
from dissensus.encoders import Encoder, minilm
from dissensus.encoders.cache import VectorCache, built_networks, configured_cache
from dissensus.encoders.locate import MINILM, ONNX_MINILM, ONNX_MINILM_COMMIT, snapshot
from dissensus.encoders.onnx import OnnxBackend, Tokens

FILE = "onnx/model_quantized.onnx"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach the network."""
    seen, encode = [], OnnxBackend.encode
    monkeypatch.setattr(
        OnnxBackend, "encode", lambda self, texts, advance: seen.extend(texts) or encode(self, texts, advance)
    )
    return seen


def as_stored(name, **more):
    """As a model of format 2 names it, which ran on torch."""
    return Encoder.from_dict({"name": name, "revision": None, **more})


def test_onnx_agrees_with_sentence_transformers():
    texts = ["Well, that was rude.", "", "word " * 200, "word " * 300, "Ça va? 😀"]
    ours, theirs = (
        each.embed(texts)
        for each in (Encoder(ONNX_MINILM), as_stored("sentence-transformers/all-MiniLM-L6-v2"))
    )
    assert (ours.vectors * theirs.vectors).sum(axis=1).min() > 0.9999
    assert (ours.inner * theirs.inner).sum(axis=1).min() > 0.9999
    assert ours.truncated.tolist() == theirs.truncated.tolist() == [False, False, False, True, False]


def test_each_distinct_text_is_encoded_once_and_not_stored(encoded):
    first = Encoder(MINILM).embed(["confidential", "other", "confidential"])
    second = Encoder(MINILM).embed(["third", "confidential"])
    assert sorted(encoded) == ["confidential", "other", "third"]
    np.testing.assert_array_equal(first.inner[2], second.inner[1])
    assert b"confidential" not in configured_cache().file.read_bytes()


def test_the_cache_can_be_cleared_or_turned_off(encoded, cli, monkeypatch):
    encoder = Encoder(MINILM)
    encoder.embed(["a"])
    assert "1 vectors" in cli("cache").out
    cli("cache", "--clear")
    encoder.embed(["a"])
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    encoder.embed(["a"])
    assert encoded == ["a"] * 3


def test_a_damaged_cache_costs_a_warning_and_nothing_else():
    file = configured_cache().file
    file.parent.mkdir()
    file.write_text("not a database" * 100)
    with pytest.warns(DissensusWarning, match="cache --clear"):
        assert Encoder(MINILM).embed(["a"]).vectors.shape == (1, 384)


def test_the_cache_drops_its_oldest_entries_at_its_limit(tmp_path):
    cache = VectorCache(tmp_path / "cache.sqlite", limit_bytes=300_000)
    keys = [str(number).encode() for number in range(1000)]
    for start in range(0, 1000, 50):
        cache.put({key: os.urandom(1000) for key in keys[start : start + 50]})
    assert set(cache.get([keys[0], keys[-1]])) == {keys[-1]}
    assert cache.file.stat().st_size < 450_000


def test_processes_can_share_the_cache(tmp_path):
    program = (
        "import sys, pathlib; from dissensus.encoders.cache import VectorCache\n"
        "cache = VectorCache(pathlib.Path(sys.argv[1]), 10**8)\n"
        "for n in range(100): cache.put({f'{sys.argv[2]}{n}'.encode(): b'own', str(n).encode(): b'shared'})"
    )
    file = tmp_path / "cache.sqlite"
    writers = [subprocess.Popen([sys.executable, "-c", program, file, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert VectorCache(file, 10**8).size()[0] == 300


def test_no_network_is_a_clear_error(monkeypatch):
    def unreachable(*arguments, **options):
        raise ConnectionError("Name resolution failed")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments, **options: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    with pytest.raises(DissensusError, match=r"network.*encoder='none'"):
        Encoder(MINILM).embed(["a"])


def test_a_mistyped_folder_is_not_looked_up_on_the_hub():
    with pytest.raises(DissensusError, match="encoders/mine does not exist"):
        Encoder("./encoders/mine").embed(["a"])


def test_a_folder_that_has_changed_is_refused(tmp_path):
    folder = tiny_bert(tmp_path / "bert")
    first = Encoder(str(folder))
    first.embed(["a kind note"])
    (tmp_path / "bert/extra.json").write_text("{}")
    with pytest.raises(DissensusError, match="has changed"):
        Encoder(str(folder), first.revision).embed(["a kind note"])


def test_the_8_bit_encoder_is_minilm_and_no_text_moves_another(monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    texts = ["Well, that was rude.", "Thanks, that was kind.", "#$%&*?", "", "word " * 300]
    encoder = Encoder(MINILM)
    ours, full = encoder.embed(texts), Encoder(ONNX_MINILM).embed(texts)
    assert (ours.inner * full.inner).sum(axis=1).min() > 0.95
    assert ours.truncated.tolist() == [False] * 4 + [True]
    for row, text in enumerate(texts):
        np.testing.assert_allclose(encoder.embed([text]).vectors[0], ours.vectors[row], atol=1e-6)


def test_no_8_bit_weight_can_saturate_a_kernel_without_vnni():
    published = onnx.load(snapshot(ONNX_MINILM, ONNX_MINILM_COMMIT, (FILE,)) / FILE)
    matrices = [array for array in map(to_array, published.graph.initializer) if array.ndim == 2]
    largest = [np.abs(array.astype(int)).max() for array in matrices if array.dtype == np.int8]
    assert len(largest) == 36 and 2 * 255 * max(largest) <= 32767


def test_the_two_precisions_do_not_share_cached_vectors(encoded):
    for name in (MINILM, ONNX_MINILM, MINILM, ONNX_MINILM):
        Encoder(name).embed(["a"])
    assert encoded == ["a", "a"]


def test_a_model_notices_an_encoder_that_computes_differently(monkeypatch):
    saved = Encoder(MINILM).to_dict()
    Encoder.from_dict(saved).embed(["here it is the same"])
    # Clipping the largest inputs does what a saturating kernel does to the largest sums.
    clipped = [[(low / 4, high / 4) for low, high in layer] for layer in minilm._RANGES]
    monkeypatch.setattr(minilm, "_RANGES", clipped)
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    with pytest.raises(DissensusError, match="computes differently"):
        Encoder.from_dict(saved).embed(["here it is not"])


def test_a_cache_that_lost_its_end_gives_the_same_vectors():
    texts = [f"text {number}" for number in range(12)]
    before = Encoder(MINILM).embed(texts)
    for file in (configured_cache().file, *built_networks()):
        file.write_bytes(file.read_bytes()[:-1500])
    np.testing.assert_array_equal(Encoder(MINILM).embed(texts).inner, before.inner)


def test_a_network_is_built_once_until_the_cache_is_cleared(cli, monkeypatch):
    builds, build = [], minilm._build
    monkeypatch.setattr(minilm, "_build", lambda: builds.append(1) or build())
    Encoder(MINILM).embed(["a"]), Encoder("static").embed(["b"])
    assert len(builds) == 1 and "1 built encoder" in cli("cache").out
    cli("cache", "--clear")
    assert not built_networks()


def test_a_remembering_encoder_encodes_once_without_the_cache(encoded, monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    encoder = Encoder(MINILM)
    with encoder.remembering():
        encoder.embed(["a"])
        with encoder.remembering():
            encoder.embed(["a", "b"])
        encoder.embed(["b"])
    encoder.embed(["a"])
    assert encoded == ["a", "b", "a"]


def test_a_cached_model_does_not_ask_the_hub(monkeypatch):
    from transformers import AutoModel

    from dissensus.encoders.pretrained import Source

    name, asked = "sentence-transformers/all-MiniLM-L6-v2", []
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    online = as_stored(name)
    before = online.embed(["a"])
    huggingface_hub.close_session()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: asked.append(address) or 1 / 0)
    np.testing.assert_array_equal(as_stored(name).embed(["a"]).vectors, before.vectors)
    source = Source(name, online.revision)
    source.config(), source.tokenizer(), source.network(AutoModel)
    assert not asked


def test_a_stored_classifier_gives_its_logits_and_what_they_are_made_from(tmp_path):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder, texts = tiny_bert(tmp_path / "bert"), ["a kind note", "a very very cruel reply", "a " * 300]
    network = AutoModelForSequenceClassification.from_pretrained(folder, num_labels=3).eval()
    network.save_pretrained(folder)
    encoder = as_stored(str(folder), classifier=True)
    ours = encoder.embed(texts)
    tokens = AutoTokenizer.from_pretrained(folder)(texts[0], return_tensors="pt")
    with torch.no_grad():
        np.testing.assert_allclose(ours.logits[0], network(**tokens).logits[0], atol=1e-6)
        pooled = network.bert(**tokens).pooler_output[0]
    np.testing.assert_allclose(ours.vectors[0], pooled / pooled.norm(), atol=1e-5)
    assert ours.truncated.tolist() == [False, False, True]
    assert Encoder.from_dict(encoder.to_dict()).embed(texts).logits.shape == (3, 3)
    # A model of format 1 pooled its tokens, and must go on doing so.
    assert Encoder.from_dict({"name": encoder.name, "revision": encoder.revision}).embed(texts).inner.size


def test_a_static_vector_is_the_mean_of_its_tokens_whatever_its_batch():
    texts = ["Well, that  was unspeakably rude.", "", "Ça va?\n😀 中文", "rude [SEP] that", "that " * 6000]
    network, encoder = minilm.minilm(), Encoder("static")
    ours = encoder.embed(texts)
    for row, text in enumerate(texts[:4]):
        ids = Tokens(network.tokenizer())([text.replace("SEP", "sep")])[0][0][1:-1]
        total = network.vectors(ids).sum(axis=0)
        np.testing.assert_allclose(ours.vectors[row], total / max(np.linalg.norm(total), 1e-9), atol=1e-6)
        np.testing.assert_array_equal(encoder.embed([text]).vectors[0], ours.vectors[row])
    assert ours.truncated.tolist() == [False] * 4 + [True]
