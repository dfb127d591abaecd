"""Loads damaged copies of models under a cap on memory and time: `onnx_damage.py SEED COUNT`.

It prints how many loaded and how many were refused. Anything else ends it with a traceback.
"""

import random
import resource
import signal
import sys
import warnings
from collections import Counter

import onnx
from test_onnx_models import HEADS, layers, parsed
from test_onnx_ops import OTHERS, QUANTIZED, WINDOWS, one_op

import vkops as vk

SPARE_BYTES, SECONDS_EACH = 2**30, 5
ODD_NUMBERS = 0, 1, -1, 2, 3, 7, -9, 255, 2**16, 2**24, 2**31 - 1, -(2**31), 2**40, 2**63 - 1
NESTED = """g (int64 n, float[1, 2, 3, 4] x) => (float[] y, float[] z) {
    y = Loop(three, , x) <body = b (int64 i, bool go, float[] v) => (bool more, float[] u) {
        more = Identity(go)
        u = If(go) <then_branch = t () => (float[] a) { a = own.F<k = 0.5>(v) },
                    else_branch = e () => (float[] b) { b = Mish(v) }>
    }>
    z = Attention<is_causal = 1, softcap = 2.0>(x, x, x)
}
<domain: "own", opset_import: ["" : 23]>
F <k> (x) => (y) { c = Constant<value_float: float = @k>() y = Mul(x, c) }"""


def samples():
    for each in *WINDOWS, *OTHERS, *QUANTIZED:
        op, inputs, weights, keywords = each.values
        yield one_op(op, inputs, weights, **keywords)
    yield from [layers(), parsed(HEADS, zero=[0], two=[2]), parsed(NESTED, 23, three=3)] * 4


def fields(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type is not None:
            for each in value if field.is_repeated else [value]:
                yield from fields(each)


def with_a_wrong_field(model, rng):
    """Most changes to bytes only break the syntax, so this keeps the syntax whole."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    found = list(fields(model))
    message, field = rng.choice(found)
    old = getattr(message, field.name)
    texts = [getattr(m, f.name) for m, f in found if f.type == f.TYPE_STRING and not f.is_repeated]
    choices = {
        field.TYPE_STRING: [*texts, "", "Conv", "Loop", "Concat", "Constant"],
        field.TYPE_FLOAT: [0.0, -1.0, 1e30, 1e-30, float("inf"), float("nan")],
        field.TYPE_INT64: ODD_NUMBERS,
        field.TYPE_INT32: range(-1, 30),
        field.TYPE_ENUM: range(12),
    }.get(field.type)
    if field.type == field.TYPE_BYTES and not field.is_repeated and len(old) >= 8:
        at = rng.randrange(len(old) // 8) * 8
        number = rng.choice(ODD_NUMBERS).to_bytes(8, "little", signed=True)
        setattr(message, field.name, old[:at] + number + old[at + 8 :])
    elif field.is_repeated and (choices is None or rng.random() < 0.3):
        del old[rng.randrange(len(old))]
    elif field.is_repeated:
        old[rng.randrange(len(old))] = rng.choice(choices)
    elif choices is None:
        message.ClearField(field.name)
    elif field.type != field.TYPE_ENUM or field.name == "type":
        setattr(message, field.name, rng.choice(choices))
    return model.SerializeToString()


def with_wrong_bytes(model, rng):
    data = bytearray(model.SerializeToString())
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(len(data))] = rng.randrange(256)
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


def main(seed, count):
    models, rng, outcomes = list(samples()), random.Random(seed), Counter()
    for model in models:
        vk.onnx.load(model)
    with open("/proc/self/statm") as file:
        taken = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (taken + SPARE_BYTES, taken + SPARE_BYTES))
    warnings.simplefilter("error")
    for _ in range(count):
        damage = rng.choice([with_a_wrong_field, with_a_wrong_field, with_wrong_bytes])
        data = damage(rng.choice(models), rng)
        signal.setitimer(signal.ITIMER_PROF, SECONDS_EACH)  # of CPU time; the signal ends us
        try:
            vk.onnx.load(data)
            outcomes["loaded"] += 1
        except vk.ModelError:
            outcomes["refused"] += 1
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(outcomes["loaded"], outcomes["refused"])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
