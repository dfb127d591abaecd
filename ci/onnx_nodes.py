"""Runs the onnx package's own node tests on vkops; `make test-onnx`.

It fails if a test fails that onnx_nodes.toml does not list.
"""

import argparse
import concurrent.futures
import fnmatch
import functools
import multiprocessing
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import vkops as vk

_KNOWN_FAILURES = Path(__file__).with_suffix(".toml")
_TYPES = "BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 BFLOAT16 FLOAT DOUBLE"
_TYPE_CODES = set(map(onnx.TensorProto.DataType.Value, _TYPES.split()))
_OTHER_DOMAINS = "ai.onnx.ml", "ai.onnx.preview.training"
_OTHER_SUBJECTS = "test_sce_*", "test_nllloss_*", "test_image_decoder_*", "*training*"


@functools.cache
def cases() -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return {case.name: case for case in load_model_tests(kind="node")}


def counts(case: Any) -> bool:
    """Whether it has only our dtypes, and is not about training, losses, images or ai.onnx.ml."""
    graph = case.model.graph
    return (
        all(
            each.type.tensor_type.elem_type in _TYPE_CODES for each in (*graph.input, *graph.output)
        )
        and not any(node.domain in _OTHER_DOMAINS for node in graph.node)
        and not any(fnmatch.fnmatch(case.name, pattern) for pattern in _OTHER_SUBJECTS)
    )


def _arrays(values: list[Any]) -> Iterator[Any]:
    for value in values:
        is_proto = isinstance(value, onnx.TensorProto)
        yield onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def failure(name: str, device_name: str) -> str | None:
    """Why a test fails, by the package's own comparison and tolerances."""
    case = cases()[name]
    device = next(each for each in vk.devices() if device_name in each.name)
    try:
        prepared = vk.onnx.Backend.prepare(case.model, device)
        for inputs, outputs in case.data_sets:
            found = prepared.run(list(_arrays(inputs)))
            Runner.assert_similar_outputs(list(_arrays(outputs)), found, case.rtol, case.atol)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'test_conv*'")
    parser.add_argument("--device", default="llvmpipe", help="a part of its name")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    names = [
        name
        for name, case in cases().items()
        if counts(case) and any(fnmatch.fnmatch(name, each) for each in arguments.patterns)
    ]
    known = tomllib.loads(_KNOWN_FAILURES.read_text())["failure"]
    listed = [(f"test_{name}", each["reason"]) for each in known for name in each["tests"]]
    run = functools.partial(failure, device_name=arguments.device)
    # Forked before any device is opened, so the workers share the tests.
    context = multiprocessing.get_context("fork")
    passed, wrong, reasons = 0, 0, Counter[str]()
    with concurrent.futures.ProcessPoolExecutor(arguments.jobs, context) as pool:
        for name, error in zip(names, pool.map(run, names, chunksize=32), strict=True):
            passed += error is None
            reason = next((why for like, why in listed if fnmatch.fnmatch(name, like)), None)
            if error is not None and reason is not None:
                reasons[reason] += 1
            elif error is not None:
                wrong += 1
                print(f"{name}: {error}", flush=True)
            elif reason is not None:  # no fault: NumPy's expected values differ a little by CPU
                print(f"{name}: passes, though {_KNOWN_FAILURES.name} lists it", flush=True)
    for reason, count in reasons.most_common():
        print(f"{count:5}  {reason}")
    print(f"{passed:,} of {len(names):,} node tests pass; {wrong} fail that are not listed")
    return int(bool(wrong or not names))


if __name__ == "__main__":
    sys.exit(main())
