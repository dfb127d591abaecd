"""The task of a user's elementwise kernel. The engine's own task says how to read and divide it."""

from collections.abc import Sequence
from dataclasses import dataclass

from vkops._arguments import broadcast_shapes
from vkops._capabilities import Capabilities
from vkops._dtypes import promote
from vkops._errors import DTypeError, QuantError
from vkops._kernels.common import ceil_div, type_code, with_vectors, workgroup_size
from vkops._kernels.custom import needs
from vkops._kernels.custom.body import Body
from vkops._kernels.elementwise.codes import Domain, Op, Read
from vkops._kernels.elementwise.expression import Step, operands
from vkops._kernels.elementwise.task import Elementwise, span_of
from vkops._plan import Dispatch, Output, Task, Value
from vkops._spec import Spec


@dataclass(frozen=True, eq=False)
class Mapped(Task):
    body: Body
    inputs: Sequence[Spec]
    output: Spec
    more_outputs: tuple[Spec, ...]

    def dispatches(self, device: Capabilities) -> Sequence[Dispatch]:
        needs.check_buffers(len(self.inputs) + len(self.outputs), device)
        shader, needed = self.body.built(longs=bool(with_vectors("", device)))
        needed.check(device)
        reading = Step(Op.CONVERT, Domain.BITS, operands(*self.inputs), self.output.dtype)
        narrowest, widest = (
            Elementwise(pick(self.outputs, key=lambda spec: spec.dtype.itemsize), reading)
            for pick in (min, max)
        )
        chain, lanes, workgroup = narrowest.chain, narrowest.lanes(device), workgroup_size(device)
        reads = chain.reads(lanes)
        constants = {k: v for k, v in chain.constants(reads).items() if k in shader.constant_ids}
        constants |= {f"OUTPUT_{n}": type_code(spec.dtype) for n, spec in enumerate(self.outputs)}
        constants |= {"WORKGROUP": workgroup, "QUADS": lanes // 4, "WHOLE_VECTORS": True}
        constants["RAGGED"] = self.output.size % lanes > 0
        dispatches = []
        for first, count in widest.spans(device):
            buffers = [
                span_of(Output(n), spec.dtype, first, count) for n, spec in enumerate(self.outputs)
            ]
            buffers += [
                span_of(each.buffer, each.dtype, first, count)
                if read is Read.CONTIGUOUS
                else each.buffer
                for each, read in zip(chain.operands, reads, strict=True)
            ]
            push: dict[str, Value] = {"count": count, "first": first, "chain_words": chain.words}
            groups = ceil_div(count, lanes * workgroup)
            dispatches.append(
                Dispatch(shader.name, buffers, groups, constants, push, module=shader)
            )
        return dispatches


def checked_mapping(body: Body, *inputs: Spec) -> Mapped:
    for (name, declared), spec in zip(body.inputs.items(), inputs, strict=True):
        if spec.quant is not None:
            raise QuantError(
                f"{name} is quantized; dequantize it, or pass its integers by with_quant(None)"
            )
        if spec.dtype.itemsize > declared.itemsize or promote(spec.dtype, declared) != declared:
            raise DTypeError(
                f"{name} is declared {declared}, which does not hold {spec.dtype}; convert it "
                "with astype"
            )
    shape = broadcast_shapes(*(spec.shape for spec in inputs))
    first, *others = (Spec(shape, dtype) for dtype in body.outputs.values())
    return Mapped(body, inputs, first, tuple(others))
