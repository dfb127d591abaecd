"""NumPy, on the host."""

from typing import Any

import numpy as np

from benchmarks.peers import require
from benchmarks.peers.arrays import ArrayPeer
from vkops._dtypes import Array, DType


class NumpyPeer(ArrayPeer):
    library = np
    version = np.__version__

    def upload(self, array: Array) -> Array:
        return array

    def download(self, x: Array) -> Array:
        return np.asarray(x)

    def synchronize(self) -> None:
        """NumPy has nothing to wait for."""

    def cast(self, x: Array, dtype: DType) -> Array:
        return x.astype(dtype, copy=False)

    def transpose(self, x: Array, axes: Any) -> Array:
        return x.transpose(axes).copy()

    def flip(self, x: Array, axis: int) -> Array:
        return np.flip(x, axis).copy()

    def pad(self, x: Array, pad_width: Any, mode: Any = "constant") -> Any:
        return np.pad(x, pad_width, mode)

    def sigmoid(self, x: Array) -> Any:
        return 1 / (1 + np.exp(-x))

    def softmax(self, x: Array, axis: int = -1) -> Any:
        powers = np.exp(x - x.max(axis, keepdims=True))
        return np.divide(powers, powers.sum(axis, keepdims=True), out=powers)

    def matmul(self, a: Array, b: Array) -> Any:
        require(a.dtype == np.float32, f"BLAS for {a.dtype}")
        return a @ b

    def linear(self, x: Array, w: Array, bias: Array | None = None) -> Any:
        product = self.matmul(x, w.T)
        return product if bias is None else product + bias
