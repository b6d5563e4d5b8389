"""Fetch a small model from Hugging Face and write it as GGUF for llama.cpp.

Usage: convert.py MODEL OUTPUT. It knows the SmolLM2 chat models and BERT
embedding models, and needs no PyTorch.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Tensor = NDArray[np.float32]
Settings = dict[str, Any]


def read_json(model: str, name: str) -> Settings:
    settings: Settings = json.loads(Path(hf_hub_download(model, name)).read_text("utf-8"))
    return settings


def read_weights(model: str) -> Iterator[tuple[str, Tensor]]:
    data = np.memmap(hf_hub_download(model, "model.safetensors"), mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if entry.get("dtype") not in ("F32", "BF16"):
            continue
        raw = data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
        # A bfloat16 is the upper half of a float32.
        words = raw.view("<u2").astype("<u4") << 16 if entry["dtype"] == "BF16" else raw
        yield name, words.view("<f4").reshape(entry["shape"])


def add_vocabulary(writer: gguf.GGUFWriter, tokenizer: Settings, spellings: dict[str, str]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_token_list([t if t in special else spellings.get(t, t) for t in tokens])
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])


def describe_chat(writer: gguf.GGUFWriter, model: str, config: Settings, tokenizer: Settings) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    add_vocabulary(writer, tokenizer, {})
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(model, "tokenizer_config.json")["chat_template"])


def describe_embedder(writer: gguf.GGUFWriter, config: Settings, tokenizer: Settings) -> None:
    ids = tokenizer["model"]["vocab"]
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    # WordPiece marks the pieces that continue a word, and llama.cpp those that start one.
    add_vocabulary(writer, tokenizer, {t: t[2:] if t.startswith("##") else "\u2581" + t for t in ids})
    writer.add_bos_token_id(ids["[CLS]"])
    writer.add_sep_token_id(ids["[SEP]"])
    writer.add_unk_token_id(ids["[UNK]"])
    writer.add_pad_token_id(ids["[PAD]"])


def pair_rows(weights: Tensor, heads: int) -> Tensor:
    """llama.cpp rotates neighbouring rows of a head, where the source rotates its halves."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weights.shape)


def convert(model: str, output: Path) -> None:
    config, tokenizer = read_json(model, "config.json"), read_json(model, "tokenizer.json")
    chat = config["model_type"] == "llama"
    architecture = gguf.MODEL_ARCH.LLAMA if chat else gguf.MODEL_ARCH.BERT
    draft = output.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_name(model)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    if chat:
        describe_chat(writer, model, config, tokenizer)
    else:
        describe_embedder(writer, config, tokenizer)

    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for source, weights in read_weights(model):
        name = names.get_name(source, try_suffixes=(".weight", ".bias"))
        if name is None or source.startswith("pooler."):
            continue
        if chat and ("attn_q" in name or "attn_k" in name):
            weights = pair_rows(weights, config["num_attention_heads" if "attn_q" in name else "num_key_value_heads"])
        kind = gguf.GGMLQuantizationType.Q8_0 if chat and weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quants.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.rename(output)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
