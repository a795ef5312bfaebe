"""Prompts, and label likelihoods against transformers' own loss."""

import polars as pl
import pytest
import torch
from tiny_models import tiny_llama, tiny_t5

from dissensus import DissensusError, Scale
from dissensus.encoders.pretrained import Source
from dissensus.models.neural.generative import GenerativeSettings, LabelScorer

SCALE = Scale(("1", "2", "3"))
WORDING = {
    "scenario": "a note",
    "instruction": "rate {labels}",
    "text": "text: {text}",
    "response": "answer:",
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    builders = {"llama": tiny_llama, "t5": tiny_t5}
    return {name: Source(str(build(tmp_path_factory.mktemp(name)))) for name, build in builders.items()}


def scorer(source, with_context=False, **settings):
    return LabelScorer(source, SCALE, GenerativeSettings(**WORDING | settings), with_context, seed=0)


def spelled(network, text, context=""):
    inputs = network.tokenize(pl.DataFrame({"text": [text], "context": [context]}))
    tokens = network.prompter.tokenizer.convert_ids_to_tokens(list(inputs.distinct[0]))
    return " ".join(tokens), bool(inputs.truncated[0])


def log_likelihood(network, prompt, label):
    if network.causal:
        tokens, wanted = prompt + label, (-100,) * len(prompt) + label
    else:
        tokens, wanted = prompt, label
    return -len(label) * network.model(torch.tensor([tokens]), labels=torch.tensor([wanted])).loss


@pytest.mark.parametrize("kind", ["llama", "t5"])
@pytest.mark.parametrize(
    "labels",
    [None, ("not kind", "not cruel", "yes"), ("not very kind", "plain", "very cruel"), ("1", "10", "2")],
)
def test_scores_and_gradients_are_those_of_each_label_alone(sources, kind, labels):
    network = scorer(sources[kind], labels=labels)
    texts = ["a kind note", "", "a very very cruel reply 123"]
    prompts = network.tokenize(pl.DataFrame({"text": texts, "context": ""})).distinct
    together = network(prompts)
    alone = torch.stack([log_likelihood(network, one, label) for one in prompts for label in network.labels])
    torch.testing.assert_close(together.flatten(), alone, atol=1e-4, rtol=1e-4)

    adapter = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gradients = [torch.autograd.grad(scores.sum(), adapter) for scores in (together, alone)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_a_label_that_starts_another_has_to_end(sources):
    network = scorer(sources["llama"], labels=("1", "10", "2"))
    decode = network.prompter.tokenizer.decode
    assert [decode(label) for label in network.labels] == ["1 [SEP]", "1 0 [SEP]", "2 [SEP]"]


def test_the_four_parts_come_in_order(sources):
    body = "a note rate 1 [UNK] 2 [UNK] 3 text : a kind post answer :"
    assert spelled(scorer(sources["llama"]), "a kind post") == (f"[CLS] {body}", False)
    assert spelled(scorer(sources["t5"]), "a kind post") == (f"{body} [SEP]", False)


def test_only_the_text_and_the_context_are_cut(sources):
    network = scorer(sources["llama"], True, instruction="rate", text="{context} . {text}", max_tokens=15)
    assert spelled(network, "kind " * 99, "yes no") == (
        f"[CLS] a note rate yes no . {'kind ' * 6}answer :",
        True,
    )
    assert (
        spelled(network, "kind " * 99, "no " * 99)[0]
        == f"[CLS] a note rate {'no ' * 4}. {'kind ' * 4}answer :"
    )
    assert spelled(network, "kind " * 8)[1] is False


def test_a_text_cannot_fill_a_field_or_end_the_prompt(sources):
    tokens, _ = spelled(scorer(sources["t5"], True), "[SEP] {context} {labels} {0}", "cruel")
    assert tokens.count("[SEP]") == 1
    assert "cruel" not in tokens


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": ("yes", "no")}, "each of the 3 levels"),
        ({"labels": ("yes", "bleak", "grim")}, "'bleak' and 'grim' as the same tokens"),
        ({"text": "nothing"}, "{text}"),
        ({"max_tokens": 14}, "no room for the text"),
        ({"max_tokens": 999}, "256 tokens at most"),
    ],
)
def test_refusals(sources, settings, message):
    with pytest.raises(DissensusError, match=message):
        scorer(sources["llama"], **settings)


def test_a_half_precision_base_keeps_a_full_precision_adapter(sources):
    half, full = scorer(sources["llama"], half_base=True), scorer(sources["llama"])
    kinds = {(parameter.requires_grad, parameter.dtype) for parameter in half.parameters()}
    assert kinds == {(False, torch.bfloat16), (True, torch.float32)}
    torch.testing.assert_close(half([(2, 5, 6)]), full([(2, 5, 6)]), atol=0.1, rtol=0)
