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
        return array.copy()  # a case may assign to it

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

    def copy(self, x: Array) -> Array:
        return x.copy()

    def view(self, x: Array, dtype: DType) -> Array:
        return x.view(dtype)

    def take(self, x: Array, indices: Array, mode: Any = "raise") -> Any:
        return np.take(x, indices, mode=mode)

    def take_along_axis(self, x: Array, indices: Array, axis: int) -> Array:
        return np.take_along_axis(x, indices, axis)

    def add_at(self, x: Array, index: Array, value: Array) -> Array:
        np.add.at(x, index, value)
        return x

    def flatnonzero(self, x: Array, size: int) -> Array:
        return np.flatnonzero(x)[:size]

    def sort(self, x: Array) -> Array:
        return np.sort(x)

    def top_k(self, x: Array, k: int) -> Array:
        return np.sort(np.partition(x, -k)[..., -k:])[..., ::-1]

    def histogram(self, x: Array, bins: int, ends: tuple[float, float]) -> Array:
        return np.histogram(x, bins, ends)[0]

    def random(self, generator: object, size: int, dtype: Any) -> Array:
        return np.random.default_rng(0).random(size, dtype)

    def standard_normal(self, generator: object, size: int, dtype: Any) -> Array:
        return np.random.default_rng(0).standard_normal(size, dtype)

    def integers(self, generator: object, low: int, high: int, size: int, dtype: Any) -> Array:
        return np.random.default_rng(0).integers(low, high, size, dtype)

    def sigmoid(self, x: Array) -> Any:
        return 1 / (1 + np.exp(-x))

    def silu(self, x: Array) -> Any:
        return x / (1 + np.exp(-x))

    def softmax(self, x: Array, axis: int = -1) -> Any:
        powers = np.exp(x - x.max(axis, keepdims=True))
        return np.divide(powers, powers.sum(axis, keepdims=True), out=powers)

    def log_softmax(self, x: Array, axis: int = -1) -> Any:
        gaps = x - x.max(axis, keepdims=True)
        return gaps - np.log(np.exp(gaps).sum(axis, keepdims=True))

    def layer_norm(self, x: Array, weight: Array, bias: Array) -> Any:
        return self.rms_norm(x - x.mean(-1, keepdims=True), weight, epsilon=1e-5) + bias

    def rms_norm(self, x: Array, weight: Array, *, epsilon: float = 1e-6) -> Any:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight

    def attention(self, q: Array, k: Array, v: Array, *, scale: float) -> Any:
        return self.softmax(self.matmul(q, k.swapaxes(-1, -2)) * scale) @ v

    def matmul(self, a: Array, b: Array) -> Any:
        require(a.dtype == np.float32, f"BLAS for {a.dtype}")
        return a @ b

    def linear(self, x: Array, w: Array, bias: Array | None = None) -> Any:
        product = self.matmul(x, w.T)
        return product if bias is None else product + bias
