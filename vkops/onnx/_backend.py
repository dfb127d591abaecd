"""The interface that the onnx package's tools and tests drive."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from vkops._dtypes import Array
from vkops._errors import ArgumentError, ModelError, NoDeviceError
from vkops._runtime.device import Device, default_device
from vkops.onnx._file import type_of
from vkops.onnx._model import Model, load

_NAMES = "CPU", "VULKAN"  # the package's tools say "CPU" for wherever a backend runs by default


class Prepared(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model
        self._results = base.namedtupledict("Outputs", list(model.outputs))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Array, ...]:
        """The outputs as arrays, by position or name. `inputs` is a list, a dict or one array."""
        arguments = inputs if isinstance(inputs, list | tuple) else [inputs]
        return self._results(*(each.numpy() for each in self.model(*arguments)))


class Backend(base.Backend):
    """vkops as an `onnx.backend.base.Backend`.

    `device` is a `vk.Device`, or "CPU" or "VULKAN" for the default one, whatever its kind. Other
    keywords are those of `load`.
    """

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether `device` names the default device, and there is one."""
        try:
            return device in _NAMES and default_device() is not None
        except NoDeviceError:
            return False

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether `model` loads."""
        try:
            return device in _NAMES and cls.prepare(model, device, **kwargs) is not None
        except ModelError:
            return False

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str | Device = "CPU", **kwargs: Any
    ) -> Prepared:
        """Load `model`. The result's `run(inputs)` returns arrays."""
        if isinstance(device, str) and device not in _NAMES:
            raise ArgumentError(f"device is a vk.Device, 'CPU' or 'VULKAN', not {device!r}")
        where = None if isinstance(device, str) else device
        return Prepared(
            load(model, device=where, outputs=kwargs.get("outputs"), ops=kwargs.get("ops"))
        )

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Array, ...]:
        """Run one op on a list or a dict of arrays, in `opset_version` or else the newest opset."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=False))
        arrays = {name: np.asarray(each) for name, each in inputs.items()}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [
                onnx.ValueInfoProto(name=k, type=type_of(x.shape, x.dtype))
                for k, x in arrays.items()
            ],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", version)])
        return cls.prepare(model, device, **kwargs).run(arrays)
