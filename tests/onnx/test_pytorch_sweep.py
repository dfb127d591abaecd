"""PyTorch's own exports, over awkward parameters, dtypes and opsets, against ONNX Runtime."""

import io
import random
import warnings

import numpy as np
import onnx
import pytest
from onnx_oracle import on_runtime
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import vkops as vk

pytestmark = pytest.mark.slow
DRAWS, LEAST_COMPARED = 40, 20  # for each family; PyTorch or the peer refuses the rest
FLOATS, NUMBERS = (
    ("float32",) * 4 + ("float16", "float64"),
    ("float32", "float16", "int32", "int64"),
)
REFUSALS = runtime.NotImplemented, runtime.InvalidGraph, runtime.Fail, runtime.InvalidArgument


def image(pick, least=1):
    return [
        pick([1, 2]),
        pick([2, 4, 6]),
        *(pick(range(least, 14)) for _ in range(pick([1, 2, 2, 3]))),
    ]


def resizing(torch, pick):
    shape = image(pick)
    linear = {3: "linear", 4: pick(["bilinear", "bicubic"]), 5: "trilinear"}[len(shape)]
    mode, scales = pick(["nearest", "nearest", linear]), [0.2, 0.3, 0.6, 0.7, 1, 1.1, 1.7, 2, 3]
    sizes = {"scale_factor": [float(pick(scales)) for _ in shape[2:]]}
    sizes = pick([sizes, {"size": [pick(range(1, 20)) for _ in shape[2:]]}])
    corners = None if mode == "nearest" else pick([False, True])
    interpolate = torch.nn.functional.interpolate
    return lambda x: interpolate(x, mode=mode, align_corners=corners, **sizes), shape, FLOATS


def pooling(torch, pick):
    shape, kind, size = image(pick, 3), pick(["Max", "Avg", "AdaptiveAvg", "LP"]), pick([1, 2, 3])
    options = {"kernel_size": size, "stride": pick([1, 2, 3]), "ceil_mode": pick([False, True])}
    padding = {"padding": pick([0, size // 2])}
    options = {
        "Max": options
        | padding
        | {"dilation": pick([1, 2]), "return_indices": pick([False, True])},
        "Avg": options | padding | {"count_include_pad": pick([False, True])},
        "AdaptiveAvg": {"output_size": 1},
        "LP": options | {"norm_type": 2},
    }[kind]
    return getattr(torch.nn, f"{kind}Pool{len(shape) - 2}d")(**options), shape, FLOATS


def padding(torch, pick):
    shape, mode = image(pick, 3), pick(["constant", "reflect", "replicate", "circular"])
    pads = [pick([-1, 0, 1, 2]) for _ in range(2 * len(shape) - 4)]
    value = pick([0, -3]) if mode == "constant" else None
    return lambda x: torch.nn.functional.pad(x, pads, mode, value), shape, NUMBERS


def convolution(torch, pick):
    shape, groups, stride = image(pick, 3), pick([1, 2]), pick([1, 2, 3])
    options = {"stride": stride, "dilation": pick([1, 2]), "padding": pick([0, 1, 3])}
    if kind := pick(["", "Transpose"]):
        options["output_padding"] = pick(range(stride))
    elif stride == 1:
        options |= {"padding": pick(["same", 2]), "padding_mode": pick(["zeros", "reflect"])}
    layer = getattr(torch.nn, f"Conv{kind}{len(shape) - 2}d")
    sizes = [pick([1, 2, 3]) for _ in shape[2:]]
    return layer(shape[1], pick([2, 6]), sizes, groups=groups, **options), shape, FLOATS


def slicing(torch, pick):
    shape, axis, count = image(pick), pick([1, -1]), pick([1, 2, 5])
    ends = [None, None, -99, -2, 0, 1, 3, 99]
    index = tuple(slice(pick(ends), pick(ends), pick([1, 2, 3])) for _ in shape)
    functions = [
        lambda x: x[index],
        lambda x: x[index].flip(axis),
        lambda x: x.roll(-count, axis),
        lambda x: x.split(count, axis),
        lambda x: x.unfold(axis, min(count, shape[axis]), 2),
        lambda x: x[:, [-1, 0], ..., -1],
    ]
    return pick(functions), shape, NUMBERS


def norms(torch, pick):
    shape, nn, epsilon = image(pick, 2), torch.nn, pick([1e-5, 0.1])
    rank, order = len(shape) - 2, pick([1, 2, 3])
    layers = [
        nn.LayerNorm(shape[pick([1, -1]) :], epsilon, pick([False, True])),
        nn.GroupNorm(2, shape[1], epsilon),
        getattr(nn, f"BatchNorm{rank}d")(shape[1], epsilon),
        getattr(nn, f"InstanceNorm{rank}d")(shape[1], epsilon, affine=pick([False, True])),
        lambda x: nn.functional.normalize(x, order, 1),
        lambda x: (x * 300 - (x * 300).mean()) / ((x * 300).var() + epsilon).sqrt(),
    ]
    return pick(layers), shape, FLOATS


def reductions(torch, pick):
    shape, axis, keeps = image(pick, 2), pick([0, 1, -1]), pick([False, True])
    name = pick("sum mean amax amin argmax argmin prod logsumexp var std any max cumsum".split())
    options = {} if name == "cumsum" else {"keepdim": keeps}
    dtypes = FLOATS if name == "logsumexp" else NUMBERS  # the peer truncates each term of integers
    return lambda x: getattr(torch, name)(x, axis, **options), shape, dtypes


def exported(torch, function, x, opset):
    class Module(torch.nn.Module):
        def forward(self, x):
            return self.function(x)

    module, file = Module(), io.BytesIO()
    module.function = function
    module = module.eval().to(x.dtype if x.is_floating_point() else torch.float32)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (x,), file, input_names=["x"], opset_version=opset, dynamo=False)
    return onnx.load_from_string(file.getvalue())


@pytest.mark.parametrize(
    "family", [resizing, pooling, padding, convolution, slicing, norms, reductions]
)
def test_exports_give_onnx_runtimes_results(lavapipe, family):
    import torch

    compared, faults = 0, []
    for seed in range(DRAWS):
        pick = random.Random(f"{family.__name__} {seed}").choice
        torch.manual_seed(seed)
        function, shape, dtypes = family(torch, pick)
        dtype, opset = pick(dtypes), pick([9, 10, 11, 13, 17, 18, 20])
        x = (np.random.default_rng(seed).standard_normal(shape) * 2).astype(dtype)
        try:
            model = exported(torch, function, torch.from_numpy(x), opset)
            feeds = {each.name: x for each in model.graph.input}
            expected = on_runtime(model, feeds)
        except (RuntimeError, ValueError, *REFUSALS):
            continue
        compared, slack = compared + 1, 4e-3 if dtype == "float16" else 2e-5
        try:
            for ours, theirs in zip(vk.onnx.load(model)(feeds), expected, strict=True):
                share = slack * (theirs.dtype.kind == "f")
                np.testing.assert_allclose(ours.numpy(), theirs, share, share, strict=True)
        except (AssertionError, vk.VkopsError) as error:
            faults.append(f"seed {seed}: {onnx.printer.to_text(model.graph)[:600]}\n{error}"[:1000])
    assert not faults, "\n\n".join(faults)
    assert compared >= LEAST_COMPARED
