"""PyTorch's eager ops. Images stay channels-last, as vkops has them."""

from typing import Any

from benchmarks.peers import MissingError, require
from benchmarks.peers.arrays import ArrayPeer
from vkops._dtypes import BFLOAT16, FOUR_BIT_DTYPES, Array, DType


class TorchPeer(ArrayPeer):
    def __init__(self, device: str) -> None:
        try:
            import torch
        except ImportError:
            raise MissingError("torch is not installed") from None
        if device == "cuda" and not torch.cuda.is_available():
            raise MissingError(f"torch {torch.__version__} has no CUDA device")
        torch.backends.cudnn.allow_tf32 = False  # vkops keeps all of float32's bits
        torch.backends.cudnn.benchmark = True
        self.library, self._functional, self._device = torch, torch.nn.functional, device
        hardware = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
        self.version = f"{torch.__version__} on {hardware}"

    def upload(self, array: Array) -> Any:
        require(array.dtype not in FOUR_BIT_DTYPES, "4-bit integers")
        if array.dtype == BFLOAT16:  # PyTorch does not know NumPy's form of it
            return self.upload(array.view("int16")).view(self.library.bfloat16)
        return self.library.from_numpy(array).to(self._device, copy=True)

    def download(self, x: Any) -> Array:
        if x.dtype == self.library.bfloat16:
            return self.download(x.view(self.library.int16)).view(BFLOAT16)
        array: Array = x.to("cpu", copy=True).numpy()
        return array

    def synchronize(self) -> None:
        if self._device == "cuda":
            self.library.cuda.synchronize()

    def cast(self, x: Any, dtype: DType) -> Any:
        return x.to(getattr(self.library, dtype.name))

    def transpose(self, x: Any, axes: Any) -> Any:
        return x.permute(axes).contiguous()

    def flip(self, x: Any, axis: int) -> Any:
        return x.flip(axis)

    def pad(self, x: Any, pad_width: Any, mode: str = "constant") -> Any:
        require(mode == "constant", f"{mode} padding of inner axes")
        return self._functional.pad(x, [width for pair in pad_width[::-1] for width in pair])

    def copy(self, x: Any) -> Any:
        return x.clone()

    def take_along_axis(self, x: Any, indices: Any, axis: int) -> Any:
        return x.gather(axis, indices)

    def add_at(self, x: Any, index: Any, value: Any) -> Any:
        return x.index_add_(0, index, value)

    def flatnonzero(self, x: Any, size: int) -> Any:
        return x.nonzero()[:size, 0]

    def sort(self, x: Any) -> Any:
        return x.sort().values

    def top_k(self, x: Any, k: int) -> Any:
        return x.topk(k).values

    def histogram(self, x: Any, bins: int, ends: tuple[float, float]) -> Any:
        return x.histc(bins, *ends)

    def _made_as(self, dtype: str) -> dict[str, Any]:
        return {"dtype": getattr(self.library, dtype), "device": self._device}

    def random(self, generator: object, size: int, dtype: str) -> Any:
        return self.library.rand(size, **self._made_as(dtype))

    def standard_normal(self, generator: object, size: int, dtype: str) -> Any:
        return self.library.randn(size, **self._made_as(dtype))

    def integers(self, generator: object, low: int, high: int, size: int, dtype: str) -> Any:
        return self.library.randint(low, high, (size,), **self._made_as(dtype))

    def sigmoid(self, x: Any) -> Any:
        return x.sigmoid()

    def silu(self, x: Any) -> Any:
        return self._functional.silu(x)

    def gelu(self, x: Any) -> Any:
        return self._functional.gelu(x)

    def softmax(self, x: Any, axis: int = -1) -> Any:
        return x.softmax(axis)

    def log_softmax(self, x: Any, axis: int = -1) -> Any:
        return x.log_softmax(axis)

    def layer_norm(self, x: Any, weight: Any, bias: Any) -> Any:
        return self._functional.layer_norm(x, weight.shape, weight, bias)

    def rms_norm(self, x: Any, weight: Any) -> Any:
        return self._functional.rms_norm(x, weight.shape, weight, 1e-6)

    def attention(self, q: Any, k: Any, v: Any, *, scale: float, causal: bool = False) -> Any:
        batched = q[None], k[None], v[None]  # its fused kernels take nothing else
        return self._functional.scaled_dot_product_attention(
            *batched, is_causal=causal, scale=scale
        )[0]

    def matmul(self, a: Any, b: Any) -> Any:
        if a.is_floating_point():
            return a @ b
        require(a.dtype == b.dtype == self.library.int8, f"products of {a.dtype}")
        return self.library._int_mm(a, b)

    def linear(self, x: Any, w: Any, bias: Any = None) -> Any:
        require(x.is_floating_point(), f"linear on {x.dtype}")
        return self._functional.linear(x, w, bias)

    def conv2d(
        self, x: Any, w: Any, bias: Any = None, *, stride: int = 1, padding: Any = "valid"
    ) -> Any:
        return self._convolve(x, w.permute(0, 3, 1, 2), bias, stride, padding)

    def depthwise_conv2d(
        self, x: Any, w: Any, bias: Any = None, *, stride: int = 1, padding: Any = "valid"
    ) -> Any:
        return self._convolve(x, w.permute(3, 0, 1, 2), bias, stride, padding)

    def _convolve(self, x: Any, w: Any, bias: Any, stride: int, padding: Any) -> Any:
        require(x.is_floating_point(), f"convolutions of {x.dtype}")
        require(padding != "same" or stride == 1, "same padding with a stride")
        planes, groups = x.permute(0, 3, 1, 2), x.shape[3] // w.shape[1]
        result = self._functional.conv2d(planes, w, bias, stride, padding, groups=groups)
        return self.transpose(result, (0, 2, 3, 1))

    def resize(self, x: Any, size: Any) -> Any:
        require(x.is_floating_point(), f"resizing {x.dtype}")
        result = self._functional.interpolate(x.permute(0, 3, 1, 2), size, mode="bilinear")
        return self.transpose(result, (0, 2, 3, 1))
