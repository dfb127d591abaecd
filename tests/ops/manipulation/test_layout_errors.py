"""Bad arguments get a clear error before anything runs."""

import numpy as np
import pytest
from harness import refused

import vkops as vk
from vkops import ArgumentError, DTypeError, LimitError, QuantError, ShapeError
from vkops._errors import IndexRangeError
from vkops.testing import Quantized

X = np.zeros((2, 3), np.float32)
BYTES = np.zeros((2, 3), np.uint8)
IMAGE = np.zeros((2, 4, 5, 6), np.uint8)
EMPTY = np.zeros((0, 3), np.float32)
Q1, Q2 = Quantized(BYTES, vk.Quant(1)), Quantized(BYTES, vk.Quant(2))
HUGE = 10**30


@pytest.mark.parametrize(
    ("error", "pattern", "op", "args"),
    [
        (ShapeError, "6 elements", "reshape", (X, (4, -1))),
        (ShapeError, "one -1", "reshape", (X, (-1, -1))),
        (ShapeError, "negative", "reshape", (X, (-2, -3))),
        (ShapeError, "0 elements", "reshape", (EMPTY, (0, -1))),
        (ArgumentError, "integer", "reshape", (X, (2.0, 3))),
        (LimitError, "rank 11", "reshape", (X, (6,) + (1,) * 10)),
        (LimitError, "elements", "reshape", (EMPTY, (0, HUGE))),
        (ShapeError, "size 3, not 1", "squeeze", (X, 1)),
        (ShapeError, "out of range", "expand_dims", (X, 3)),
        (ShapeError, "twice", "expand_dims", (X, (0, 0))),
        (ArgumentError, "integer", "expand_dims", (X, None)),
        (ShapeError, "each of the 2 axes", "transpose", (X, (0,))),
        (ShapeError, "twice", "transpose", (X, (0, -2))),
        (ShapeError, "axis2 2 is out of range", "swapaxes", (X, 0, 2)),
        (ShapeError, "equally long", "moveaxis", (X, (0, 1), 0)),
        (ShapeError, "does not broadcast", "broadcast_to", (X, (3,))),
        (ShapeError, "does not broadcast", "broadcast_to", (X, (4, 3))),
        (ShapeError, "negative", "broadcast_to", (X, (-1, 2, 3))),
        (LimitError, "elements", "broadcast_to", (X, (HUGE, 2, 3))),
        (ArgumentError, "at least 0", "tile", (X, -1)),
        (LimitError, "elements", "tile", (X, 2**31)),
        (ShapeError, "out of range", "flip", (X, 2)),
        (ShapeError, "no 2 equal parts", "split", (X, 2, 1)),
        (ArgumentError, "at least 1", "split", (X, 0)),
        (LimitError, "parts", "split", (EMPTY, HUGE)),
        (ArgumentError, "at least 0", "pad", (X, -1)),
        (ArgumentError, "integer", "pad", (X, 1.5)),
        (ShapeError, "each of 2 axes", "pad", (X, (1, 2, 3))),
        (ShapeError, "each of 2 axes", "pad", (X, [(1, 1)] * 3)),
        (ArgumentError, "'reflect'", "pad", (X, 1, "mirror")),
        (ArgumentError, "does not go with mode 'edge'", "pad", (X, 1, "edge", 1)),
        (ShapeError, "a pair for each axis", "pad", (X, 1, "constant", (1, 2, 3))),
        (DTypeError, "does not fit uint8", "pad", (BYTES, 1, "constant", 256)),
        (DTypeError, "does not fit uint8", "pad", (BYTES, 1, "constant", np.nan)),
        (ShapeError, "nothing to repeat", "pad", (EMPTY, 1, "reflect")),
        (LimitError, "elements", "pad", (X, HUGE)),
        (ShapeError, "4 axes", "depth_to_space", (X, 2)),
        (ShapeError, "channel count, 6, must be a multiple of 4", "depth_to_space", (IMAGE, 2)),
        (ArgumentError, "at least 1", "space_to_depth", (IMAGE, 0)),
        (ShapeError, "width, 5", "space_to_depth", (IMAGE, 2)),
        (ShapeError, "padded width, 7", "space_to_batch", (IMAGE, 2, 1)),
        (LimitError, "elements", "space_to_batch", (IMAGE, 1, HUGE)),
        (ArgumentError, "height, width", "space_to_batch", (IMAGE, (1, 1, 1))),
        (ShapeError, "batch size, 2", "batch_to_space", (IMAGE, 2)),
        (ShapeError, "larger than", "batch_to_space", (IMAGE, (1, 2), 3)),
        (ShapeError, "larger than", "batch_to_space", (IMAGE, (1, 2), HUGE)),
        (LimitError, "elements", "batch_to_space", (IMAGE[:0], HUGE)),
        (IndexRangeError, "index -7 .* size 6", "take", (X, [0, -7])),
        (IndexRangeError, "index 2 .* size 2", "take", (X, 2, 0)),
        (IndexRangeError, "out of range", "take", (X, [2**40])),
        (IndexRangeError, "empty axis", "take", (EMPTY, np.int32([0]), 0)),
        (DTypeError, "not float32", "take", (X, X)),
        (DTypeError, r"x\[mask\]", "take", (X, [True])),
        (DTypeError, "quantized", "take", (X, Q1)),
        (IndexRangeError, "index 3 .* size 3", "gather_nd", (X, [[1, 3]])),
        (ShapeError, "1 to 2 coordinates", "gather_nd", (X, [[0, 0, 0]])),
        (ShapeError, "1 to 2 coordinates", "gather_nd", (X, np.array(0, np.int32))),
        (ArgumentError, "at least one", "concatenate", ([],)),
        (ArgumentError, "list or tuple", "concatenate", (5,)),
        (ShapeError, "use stack", "concatenate", ([1.0, 2.0],)),
        (ShapeError, r"\(2, 3\) and \(3, 2\)", "concatenate", ([X, BYTES.T],)),
        (ShapeError, "equal but for axis 1", "concatenate", ([X, X[:, 0]], 1)),
        (QuantError, "pass out_quant", "concatenate", ([Q1, Q2],)),
        (QuantError, "quantize the plain", "concatenate", ([Q1, BYTES],)),
        (QuantError, "quantize the plain", "concatenate", ([Q1, X],)),
        (DTypeError, "requantize", "stack", ([Q1, Quantized(BYTES.view("int8"), Q1.quant)],)),
        (ShapeError, "must be equal", "stack", ([X, X.T],)),
        (ShapeError, "out of range", "stack", ([X, X], 3)),
    ],
)
def test_bad_arguments(lavapipe, error, pattern, op, args):
    refused(error, pattern, op, *args)


def test_bad_keywords(lavapipe):
    refused(ArgumentError, "'NCHW'", "space_to_depth", IMAGE, 1, layout="HWC")
    refused(ArgumentError, "'CRD'", "depth_to_space", IMAGE, 1, mode="crd")
    refused(QuantError, "for quantized", "concatenate", [X], out_quant=Q1.quant)
    refused(QuantError, "vk.Quant", "concatenate", [Q1], out_quant=0.5)
    refused(QuantError, "zero point 300", "concatenate", [Q1], out_quant=vk.Quant(1, 300))
    refused(DTypeError, "astype", "concatenate", [X], dtype="int32")


@pytest.mark.parametrize(
    ("error", "pattern", "index"),
    [
        (IndexError, "index 2 is out of range for an axis of size 2", 2),
        (IndexError, "index -4", np.s_[:, -4]),
        (IndexError, "out of range", HUGE),
        (IndexError, "index 3", np.s_[:, [0, 3]]),
        (IndexError, "too many", np.s_[0, 0, 0]),
        (IndexError, "too many", np.s_[0, 0, [0]]),
        (IndexError, "one ellipsis", np.s_[..., ...]),
        (ArgumentError, "step cannot be 0", np.s_[::0]),
        (ArgumentError, "slice must be an integer", np.s_[1.5:]),
        (IndexError, "do not broadcast", np.s_[[0, 1], [0, 1, 2]]),
        (DTypeError, "not 1.0", 1.0),
        (DTypeError, "not 'a'", "a"),
        (DTypeError, "not {}", {}),
        (IndexError, "mask of shape", X.T > 0),
        (LimitError, "rank 11", (None,) * 9),
    ],
)
def test_bad_indices(lavapipe, error, pattern, index):
    x = vk.asarray(X)
    assert x[1].shape == (3,)  # its cached plan must not answer for 1.0
    with pytest.raises(error, match=pattern) as raised:
        x[index]
    assert isinstance(raised.value, vk.VkopsError)
