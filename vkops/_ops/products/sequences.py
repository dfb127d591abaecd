"""conv1d and conv1d_transpose: the convolutions of images that are one pixel high."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from numpy.typing import DTypeLike

from vkops._arguments import Activation, RoundingMode, choice, integer, integers
from vkops._errors import ArgumentError, ShapeError
from vkops._kernels.products.product import Product
from vkops._ops.engine import op
from vkops._ops.layout.channels import followed
from vkops._ops.layout.reshaping import check_expand_dims
from vkops._ops.products.convolution import check_conv2d, check_groups, check_transpose
from vkops._ops.products.running import run_product
from vkops._quant import Quant
from vkops._spec import Spec
from vkops._tensor import Tensor, TensorLike

Layout: TypeAlias = Literal["NWC", "NCW", "NLC", "NCL"]
Padding: TypeAlias = Literal["valid", "same"] | int | Sequence[int]

_IMAGE_LAYOUTS = {"NWC": "NHWC", "NCW": "NCHW", "NLC": "NHWC", "NCL": "NCHW"}


@op
def conv1d(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: int = 1,
    padding: Padding = "valid",
    dilation: int = 1,
    groups: int = 1,
    layout: Layout = "NWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Cross-correlate sequences with w of [out, width, in / groups].

    x and the result are [batch, length, channels] in the layout "NWC" or "NLC", and
    [batch, channels, length] in "NCW" or "NCL". `padding` is "valid", "same", a number or
    (before, after). The other keywords are those of `conv2d`.

    >>> x, w = np.array([[[1.0], [4.0], [9.0]]]), np.array([[[-1.0], [1.0]]])
    >>> vk.conv1d(x, w).ravel().tolist()
    [3.0, 5.0]
    """
    sliding = groups, stride, padding, dilation, layout
    options = activation, dtype, out_quant, rounding
    packed_by = groups, dilation, layout
    return run_product(_check_conv1d, x, w, bias, *sliding, *options, packed_by=packed_by)


@op
def conv1d_transpose(
    x: TensorLike,
    w: TensorLike,
    bias: TensorLike | None = None,
    *,
    stride: int = 1,
    padding: Padding = "valid",
    output_shape: int | Sequence[int] | None = None,
    output_padding: int = 0,
    dilation: int = 1,
    groups: int = 1,
    layout: Layout = "NWC",
    activation: Activation = None,
    dtype: DTypeLike | None = None,
    out_quant: Quant | None = None,
    rounding: RoundingMode = "litert",
) -> Tensor:
    """Spread each element over a window of the result, with w of [out, width, in / groups].

    `padding` crops the result. `output_shape`, the whole shape or the length, picks among the
    lengths that `conv1d` would bring to x's. Or `output_padding` adds so many elements at the end.
    The other keywords are those of `conv1d`.

    >>> x, w = np.array([[[1.0], [2.0]]]), np.array([[[1.0], [10.0]]])
    >>> vk.conv1d_transpose(x, w, stride=2).ravel().tolist()
    [1.0, 10.0, 2.0, 20.0]
    """
    sliding = groups, stride, padding, dilation, layout, output_shape, output_padding
    options = activation, dtype, out_quant, rounding
    packed_by = groups, stride, dilation
    return run_product(_check_transpose, x, w, bias, *sliding, *options, packed_by=packed_by)


def _check_conv1d(*arguments: Any) -> Product:
    return _on_images(check_conv2d, *arguments)


def _check_transpose(*arguments: Any) -> Product:
    *sliding, layout, output_shape, output_padding = arguments[:10]
    shape = None
    if output_shape is not None:
        shape = list(integers("output_shape", output_shape, minimum=0))
        if len(shape) not in (1, 3):
            raise ShapeError(f"output_shape must be a length or a whole shape, not {output_shape}")
        shape.insert(_height_axis(layout) if len(shape) == 3 else 0, 1)
    extra = 0, integer("output_padding", output_padding)
    return _on_images(check_transpose, *sliding, layout, shape, extra, *arguments[10:])


def _on_images(check: Callable[..., Product], x: Spec, w: Spec, *arguments: Any) -> Product:
    bias, groups, stride, padding, dilation, layout, *rest = arguments
    height = _height_axis(layout)
    if x.ndim != 3 or w.ndim != 3:
        raise ShapeError(
            f"x must have the 3 axes {layout} and w be [out, width, in / groups], not {x.shape} "
            f"and {w.shape}; add any axis that they lack with reshape"
        )
    check_groups(x, w, x.shape[layout.index("C")], groups, layout)
    if not isinstance(padding, str):
        if len(ends := integers("padding", padding, minimum=0)) not in (1, 2):
            raise ArgumentError(
                f"padding must be 'valid', 'same', a number or (before, after), not {padding!r}"
            )
        padding = 0, ends
    images, filters = check_expand_dims(x, height).output, check_expand_dims(w, 1).output
    sliding = (1, integer("stride", stride)), padding, (1, integer("dilation", dilation))
    product = check(images, filters, bias, groups, *sliding, _IMAGE_LAYOUTS[layout], *rest)
    tall = product.output
    output = _without_axis(tall, height)
    return replace(product, epilogue=replace(product.epilogue, output=output))


def _without_axis(x: Spec, axis: int) -> Spec:
    kept = [each for each in range(x.ndim) if each != axis]
    return followed(x, [x.shape[each] for each in kept], kept)


def _height_axis(layout: object) -> int:
    return _IMAGE_LAYOUTS[choice("layout", layout, _IMAGE_LAYOUTS)].index("H")
