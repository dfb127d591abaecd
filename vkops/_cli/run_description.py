"""What `vkops run` says of a model that is given no inputs."""

from collections import Counter
from typing import Any

from vkops._cli.options import plain, print_table
from vkops._model.graph import Slot
from vkops._model.model import Model
from vkops._spec import Spec


def description(model: Model) -> dict[str, Any]:
    graph = model._graph
    inputs = zip(model.inputs.items(), model._inputs, strict=True)
    return {
        "inputs": [_tensor(name, spec, slot) for (name, spec), slot in inputs],
        "outputs": [_tensor(name, spec) for name, spec in model.outputs.items()],
        "signatures": list(model.signatures),
        "ops": dict(Counter(node.op.partition(",")[0] for node in graph.nodes).most_common()),
        "weight_bytes": sum(each.nbytes for each in model._network.stored.values()),
    }


def _tensor(name: str, spec: Spec, slot: Slot | None = None) -> dict[str, Any]:
    free = slot.free_axes if slot else ()
    shape = [None if axis in free else size for axis, size in enumerate(spec.shape)]
    quant = None if spec.quant is None else str(spec.quant)
    return {"name": name, "dtype": spec.dtype.name, "shape": shape, "quant": quant}


def print_description(found: dict[str, Any]) -> None:
    rows = []
    for kind in ("input", "output"):
        for each in found[f"{kind}s"]:
            sizes = "x".join("?" if size is None else str(size) for size in each["shape"])
            rows.append((kind, each["name"], each["dtype"], sizes or "scalar", each["quant"] or ""))
    print_table(rows, left=5)
    if found["signatures"]:
        print(plain(f"signatures: {', '.join(found['signatures'])}"))
    print(plain(f"ops: {', '.join(f'{count} {op}' for op, count in found['ops'].items())}"))
    print(f"weights: {found['weight_bytes']:,} bytes")
    print("To run it, give a file for each input, or --random.")
