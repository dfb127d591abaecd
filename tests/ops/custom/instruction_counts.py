"""Prints the instructions of vk.add and of a user's `r = a + b`, on a GPU's compiler."""

import json

import vkops as vk
from vkops._native import Program
from vkops._storage import Storage

SIZE = 2**20
CASES = {
    "float32": ("float32", SIZE, SIZE),
    "float16": ("float16", SIZE, SIZE),
    "uint8": ("uint8", SIZE, SIZE),
    "ragged": ("float32", SIZE + 1, SIZE + 1),
    "ragged bytes": ("int8", SIZE + 1, SIZE + 1),
    "by channel": ("float32", (SIZE, 3), 3),
}


def instructions(op, *specs):
    device, steps = vk.default_device(), []
    backend = device._backend
    device._launches.clear()  # or the plan for another shape would serve
    vars(backend)["program"] = lambda linked, device: steps.extend(linked) or Program([], 1)
    op(*(vk.Tensor._of(spec, Storage(device, backend.pool.lease(spec.nbytes))) for spec in specs))
    (step,) = steps
    found = backend.pipelines.statistics(step.recipe)
    assert not found.private_memory
    return found.instructions


if __name__ == "__main__":
    counts = {}
    for name, (dtype, *shapes) in CASES.items():
        inputs, specs = dict.fromkeys("ab", dtype), [vk.Spec(shape, dtype) for shape in shapes]
        own = vk.elementwise("r = a + b;", inputs=inputs, outputs={"r": dtype})
        counts[name] = instructions(own, *specs), instructions(vk.add, *specs)
    print(json.dumps(counts))
