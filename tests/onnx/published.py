"""Models from Hugging Face as .onnx files. Those that need exporting are kept in a cache."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vkops-tests" / "onnx"


def downloaded(repository, name):
    from huggingface_hub import hf_hub_download  # a machine with no network lacks it

    return Path(hf_hub_download(repository, name))


def _cached(name, write):
    path = CACHE / f"{name}.onnx"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore"):  # the exporters' own
            write(partial := path.with_suffix(f".{os.getpid()}.onnx"))
        partial.rename(path)
    return path


def _exported(name, kind, shape, free_axes, *, dynamo, part=lambda model: model):
    def write(path):
        torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
        model = part(getattr(transformers, kind).from_pretrained(name)).eval()
        axes = {axis: f"size{axis}" for axis in free_axes}
        sizes = {"dynamic_shapes": [axes]} if dynamo else {"dynamic_axes": {"x": axes}}
        with torch.no_grad():
            options = {"input_names": ["x"], "dynamo": dynamo, "external_data": False}
            torch.onnx.export(model, (torch.zeros(shape),), path, **options, **sizes)

    return _cached(name.rpartition("/")[2] + "-dynamo" * dynamo, write)


def resnet():
    kind = "ResNetForImageClassification"
    return _exported("microsoft/resnet-50", kind, (2, 3, 64, 64), (0, 2, 3), dynamo=False)


def vit():
    kind = "ViTForImageClassification"
    return _exported("google/vit-base-patch16-224", kind, (2, 3, 224, 224), (0,), dynamo=True)


def whisper_encoder():
    options = {"dynamo": False, "part": lambda model: model.encoder}
    return _exported("openai/whisper-tiny", "WhisperModel", (1, 80, 3000), (0,), **options)


def quantized_resnet():
    def write(path):
        from onnx_graphs import quantize

        images = np.random.default_rng(0).standard_normal((2, 1, 3, 96, 96), np.float32)
        quantize(resnet(), path, [{"x": each} for each in images], per_channel=True)

    return _cached("resnet-50-int8", write)


def _written_by(module, arguments, name):
    """The folder that a tool fills. It is the last of its `arguments`."""
    if not (folder := CACHE / name).exists():
        pytest.importorskip(module.partition(".")[0])
        partial = folder.with_suffix(f".{os.getpid()}")
        subprocess.run([sys.executable, "-m", module, *arguments.split(), partial], check=True)
        partial.rename(folder)
    return folder


SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def smollm2():
    arguments = f"-m {SMOLLM2} --task text-generation-with-past"
    return _written_by("optimum.exporters.onnx", arguments, "smollm2")


def smollm2_int4():
    arguments = f"-m {SMOLLM2} -p int4 -e cpu --extra_options hf_token=false -o"
    return _written_by("onnxruntime_genai.models.builder", arguments, "smollm2-int4")


def whisper():
    arguments = "-m openai/whisper-tiny --task automatic-speech-recognition-with-past"
    return _written_by("optimum.exporters.onnx", arguments, "whisper-tiny")
