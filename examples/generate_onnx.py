"""Writes text with a language model in an ONNX file, as onnxruntime-genai's builder makes one.

    pip install onnxruntime-genai onnx_ir tokenizers torch transformers
    python -m onnxruntime_genai.models.builder -m HuggingFaceTB/SmolLM2-135M-Instruct \\
        -o smollm2 -p int4 -e cpu --extra_options hf_token=false
    python examples/generate_onnx.py smollm2 "Why is the sky blue?"

The cache of keys and values has room for the whole text, and is updated in place.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import vkops as vk

CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant.<|im_end|>\n"
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)


def generate(model: Any, head_size: int, prompt: Sequence[int], slots: int) -> Iterator[int]:
    """The likeliest tokens to follow `prompt`, until the cache is full."""
    cache = {
        name: vk.zeros((1, spec.shape[1], slots, head_size), spec.dtype)
        for name, spec in model.inputs.items()
        if name.startswith("past")
    }

    @vk.compile
    def likeliest(tokens: Any, mask: Any, cache: Mapping[str, vk.Tensor]) -> vk.Tensor:
        logits, *present = model(input_ids=tokens, attention_mask=mask, **cache)
        for past, new in zip(cache.values(), present, strict=True):
            past[...] = new  # so the model writes its tokens straight into `past`
        return vk.argmax(logits[0, -1])

    tokens = list(prompt)
    for count in range(len(prompt), slots + 1):
        mask = np.arange(slots) < count
        tokens = [int(likeliest(np.array([tokens]), mask[None].astype(np.int64), cache))]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the builder's output")
    parser.add_argument("prompt", nargs="?", default="What is the capital of France?")
    parser.add_argument("--tokens", type=int, default=100, help="the most to write")
    args = parser.parse_args()
    if not (settings := args.folder / "genai_config.json").is_file():
        parser.error(f"{settings} is missing; --help shows how to make that folder")

    from tokenizers import Tokenizer

    config = json.loads(settings.read_text(encoding="utf-8"))["model"]
    model = vk.onnx.load(args.folder / config["decoder"]["filename"])
    tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # from 1.0 on
    prompt = list(tokenizer.encode(CHAT.format(args.prompt)).ids)
    tokens, times, shown = [], [], 0
    slots = len(prompt) + max(args.tokens, 1) - 1
    for token in generate(model, config["decoder"]["head_size"], prompt, slots):
        if token in np.ravel(config["eos_token_id"]):
            break
        tokens.append(token)
        times.append(time.perf_counter())
        text = tokenizer.decode(tokens).rstrip("\ufffd")  # a character may take several tokens
        print(text[shown:], end="", flush=True)
        shown = len(text)
    print()
    if len(times) > 2:  # the first two calls also trace
        each = 1000 * np.median(np.diff(times[1:]))
        print(f"{each:.1f} ms a token on {vk.default_device().name}", file=sys.stderr)


if __name__ == "__main__":
    main()
