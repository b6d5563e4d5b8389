"""Fetch a Whisper model from Hugging Face and write it in whisper.cpp's format.

Usage: convert.py MODEL OUTPUT. It needs no PyTorch.
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

MAGIC = 0x67676D6C
SIZES = (
    "vocab_size max_source_positions d_model encoder_attention_heads encoder_layers "
    "max_target_positions d_model decoder_attention_heads decoder_layers num_mel_bins"
).split()
# Applied in order, these turn a tensor's name into the one that OpenAI first gave it.
RENAMES = (
    ("model.", ""),
    (".layers.", ".blocks."),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("layer_norm", "ln"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
)


def read_json(model: str, name: str) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(Path(hf_hub_download(model, name)).read_text("utf-8"))
    return settings


def integers(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def tokens(model: str) -> list[bytes]:
    """The vocabulary spells a byte as itself if it prints, and otherwise as a letter from U+0100 on."""
    unprintable = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    originals = {256 + place: byte for place, byte in enumerate(unprintable)}
    ids = read_json(model, "vocab.json")
    return [token.translate(originals).encode("latin-1") for token in sorted(ids, key=ids.__getitem__)]


def tensors(model: str) -> Iterator[tuple[str, NDArray[np.float32]]]:
    data = np.memmap(hf_hub_download(model, "model.safetensors"), mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if not name.startswith("model."):
            continue
        for old, new in RENAMES:
            name = name.replace(old, new)
        first, end = entry["data_offsets"]
        weights = data[start + first : start + end].view("<f4").reshape(entry["shape"])
        yield name, weights.reshape(-1, 1) if ".conv" in name and weights.ndim == 1 else weights


def convert(model: str, output: Path) -> None:
    config, vocabulary = read_json(model, "config.json"), tokens(model)
    filters = np.array(read_json(model, "preprocessor_config.json")["mel_filters"], "<f4")
    draft = output.with_suffix(".part")
    with draft.open("wb") as file:
        file.write(integers(MAGIC, *(config[size] for size in SIZES), 1))  # 1: the matrices are float16
        file.write(integers(*filters.shape) + filters.tobytes() + integers(len(vocabulary)))
        file.writelines(integers(len(token)) + token for token in vocabulary)
        for name, weights in tensors(model):
            half = name.endswith(".weight") and weights.ndim > 1
            file.write(integers(weights.ndim, len(name), half, *reversed(weights.shape)) + name.encode())
            file.write(weights.astype("<f2" if half else "<f4").tobytes())
    draft.rename(output)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
