"""Runs Android's NNAPI conformance cases, from the folder that VKOPS_TEST_DATA names."""

import gzip
import json
from dataclasses import dataclass

import numpy as np
import pytest

import vkops as vk
from vkops.testing import assert_matches

# These test limits of NNAPI's own, which vkops does not share.
NNAPI_LIMITS = ("concat_invalid_rank", "cast_mismatching_shapes", "strided_slice_invalid_")


@dataclass
class Case:
    """What an adapter gets. It returns the result: a tensor, or a list of them."""

    name: str
    inputs: list  # tensors on the device
    attrs: dict
    output: vk.Spec  # of the first output


def _array(tensor):
    return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


def _quant(tensor):
    # vkops has no quantized uint16. NNAPI uses it in one CAST, which works on stored values.
    if "scale" not in tensor or tensor["dtype"] == "uint16":
        return None
    return vk.Quant(tensor["scale"], tensor.get("zero_point", 0), tensor.get("axis"))


def _call(adapter, case):
    inputs = [vk.asarray(_array(each), quant=_quant(each)) for each in case["inputs"]]
    first = case["outputs"][0]
    output = vk.Spec(first["shape"], first["dtype"], _quant(first))
    results = adapter(Case(case["name"], inputs, case["attrs"], output))
    return [results] if isinstance(results, vk.Tensor) else results


def _tolerance(case, expected, quantized):
    """Android's own, but for plain integers, which must be exact."""
    if expected.dtype.kind != "f":
        return {"steps": int(quantized)}
    half = any(each["dtype"] == "float16" for each in case["inputs"] + case["outputs"])
    atol, rtol = (5 * 2**-10, 5 * 2**-10) if half else (1e-5, 5 * 2**-23)
    return {"atol": atol + rtol * np.abs(expected.astype(np.float64))}


def _check(adapter, case, exact):
    if case.get("error"):
        with pytest.raises(vk.VkopsError):
            _call(adapter, case)
        return
    for result, output in zip(_call(adapter, case), case["outputs"], strict=True):
        expected, actual = _array(output), np.atleast_1d(result.numpy())  # NNAPI has no rank 0
        assert result.quant == _quant(output)
        if case.get("ignore_values"):
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        else:
            tolerance = {} if exact else _tolerance(case, expected, "scale" in output)
            assert_matches(actual, expected, **tolerance)


def run_all(public_data, op, adapter, *, exact=False):
    """Check every case of `op` on the default device; `exact` is for ops that only move data."""
    with gzip.open(public_data / "conformance" / "nnapi" / f"{op}.jsonl.gz", "rt") as lines:
        cases = [json.loads(line) for line in lines]
    assert cases
    failures = []
    for case in cases:
        if not (case.get("error") and case["name"].startswith(NNAPI_LIMITS)):
            try:
                _check(adapter, case, exact)
            except (AssertionError, vk.VkopsError, pytest.fail.Exception) as error:
                failures.append(f"{case['name']}: {error}")
    assert not failures, f"{len(failures)} of {len(cases)} failed:\n" + "\n".join(failures[:20])
