"""Writes the tiny transformers beside it, which have random weights.

The two tools need different releases of transformers, so give each an environment:

    pip install optimum-onnx==0.1.0 && python write.py optimum
    pip install onnxruntime-genai==0.18.0 onnx_ir torch transformers && python write.py genai
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import tokenizers
import torch
import transformers

SIZES = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
SIZES |= {"max_position_embeddings": 96, "num_attention_heads": 2, "initializer_range": 0.2}
LLAMA = transformers.LlamaConfig(**SIZES, num_key_value_heads=1, tie_word_embeddings=True)


def write(name, kind, config, command):
    torch.manual_seed(0)
    model = kind(config)
    for each in model.parameters():  # biases and norms start as zeros and ones
        each.data += 0.1 * torch.randn_like(each)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(n): n for n in range(64)}, "0"))
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(Path(folder, "in"))
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
        tokenizer.save_pretrained(Path(folder, "in"))
        subprocess.run([sys.executable, "-m", *command.split()], cwd=folder, check=True)
        onnx.save(onnx.load(Path(folder, "out", "model.onnx")), Path(__file__).with_name(name))


if sys.argv[1] == "optimum":
    export = "optimum.exporters.onnx -m in out --task "
    bert = transformers.BertConfig(**SIZES)
    write("bert.onnx", transformers.BertModel, bert, export + "feature-extraction")
    write("llama.onnx", transformers.LlamaForCausalLM, LLAMA, export + "text-generation-with-past")
else:
    build = "onnxruntime_genai.models.builder -i in -o out -e cpu -p "
    exact = " --extra_options accuracy_level=1"  # else ONNX Runtime rounds the activations
    write("llama-genai.onnx", transformers.LlamaForCausalLM, LLAMA, build + "fp32")
    write("llama-genai-int4.onnx", transformers.LlamaForCausalLM, LLAMA, build + "int4" + exact)
