"""Tiny networks with random weights, built offline. Each function returns the folder that it filled."""

from pathlib import Path

from samples import FILLER, SHARES

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS = [*SHARES, *FILLER, "a", "not", "very", "yes", "no", "rate", "text", "answer", ":", "."]


def _tokenizer(single, pair=None, **roles):
    """Knows the words of `samples.study` and single digits."""
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    vocabulary = {
        word: number for number, word in enumerate(dict.fromkeys([*SPECIAL, *WORDS, *"0123456789"]))
    }
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Whitespace(), pre_tokenizers.Digits(individual_digits=True)]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        single=single, pair=pair, special_tokens=[(name, vocabulary[name]) for name in ("[CLS]", "[SEP]")]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="[UNK]", model_max_length=256, **roles
    )


def _save(folder, network_type, config, tokenizer):
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network_type(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def tiny_bert(folder):
    """sentence-transformers loads it too, with mean pooling."""
    from transformers import BertConfig, BertModel

    tokenizer = _tokenizer(
        "[CLS] $A [SEP]",
        "[CLS] $A [SEP] $B:1 [SEP]:1",
        pad_token="[PAD]",
        cls_token="[CLS]",
        sep_token="[SEP]",
        model_input_names=["input_ids", "token_type_ids", "attention_mask"],
    )
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=256,
    )
    return _save(folder, BertModel, config, tokenizer)


def tiny_llama(folder):
    """Like the real ones, it has no padding token."""
    from transformers import LlamaConfig, LlamaForCausalLM

    tokenizer = _tokenizer("[CLS] $A", bos_token="[CLS]", eos_token="[SEP]")
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=256,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        # Adapters leave the output layer alone, so its weights must be large enough to tell tokens apart.
        initializer_range=0.2,
    )
    return _save(folder, LlamaForCausalLM, config, tokenizer)


def tiny_t5(folder):
    from transformers import T5Config, T5ForConditionalGeneration

    tokenizer = _tokenizer("$A [SEP]", pad_token="[PAD]", eos_token="[SEP]")
    config = T5Config(
        vocab_size=len(tokenizer),
        d_model=32,
        d_kv=16,
        d_ff=64,
        num_layers=1,
        num_heads=2,
        dropout_rate=0.0,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
        decoder_start_token_id=tokenizer.pad_token_id,
    )
    return _save(folder, T5ForConditionalGeneration, config, tokenizer)


def contract_arguments(method, folder):
    """Arguments under which a fine-tuned method learns `samples.study()` in a few seconds."""
    if method == "instruct":
        prompt = {"scenario": "", "instruction": "rate", "text": "{text}", "response": "answer:"}
        settings = {"learning_rate": 0.02, "shared_epochs": 10, "epochs": 1, **prompt}
        return {"encoder": str(tiny_t5(Path(folder) / "t5")), "settings": settings}
    settings = {
        "majority": {"learning_rate": 0.003, "epochs": 8},
        "soft": {"learning_rate": 0.003, "epochs": 8},
        "ensemble": {"learning_rate": 0.003, "shared_epochs": 8, "epochs": 1},
    }[method]
    return {"encoder": str(tiny_bert(Path(folder) / "bert")), "settings": settings}


def tiny_classifier(kind, folder):
    """Random weights, large enough that the texts' logits differ."""
    import torch
    import transformers

    vocabulary = transformers.AutoConfig.from_pretrained(tiny_bert(folder)).vocab_size
    sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 96}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=vocabulary, num_labels=3, initializer_range=0.12, hidden_dim=96, **sizes
    )
    # RoBERTa gives its padding token no position, so that must be one that the texts lack.
    config.pad_token_id = transformers.AutoTokenizer.from_pretrained(folder).pad_token_id
    torch.manual_seed(0)
    network = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    network.save_pretrained(folder)
    return str(folder)
