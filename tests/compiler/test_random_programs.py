"""Seeded programs of views, writes and overlap give the same in NumPy, eager and compiled."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vkops as vk

DTYPES = ["int32", "uint8", "int16", "float32"]


class Writer:
    """Writes a program line by line, and keeps each line that NumPy runs."""

    def __init__(self, seed):
        self.rng, self.lines = random.Random(seed), []
        dtype, scale = DTYPES[seed % len(DTYPES)], 40 if seed % 7 == 0 else 1
        draw = np.random.default_rng(seed).integers
        shapes = (4 * scale, 6 * scale), (2, 3, 4), (6 * scale, 4 * scale)
        self.inputs = [draw(9, size=shape).astype(dtype) for shape in shapes]
        self.values = {f"v{n}": each.copy() for n, each in enumerate(self.inputs)}

    def program(self, length):
        while len(self.lines) < length:
            kind = self.rng.choice([self.view] * 3 + [self.result] + [self.write] * 3)
            self.attempt(kind())
        names = ", ".join(self.values)
        return "\n    ".join(["def program(m, v0, v1, v2):", *self.lines, f"return {names}"])

    def attempt(self, line):
        scope = self.values | {"m": np}
        try:
            exec(line, {}, scope)
        except (ValueError, IndexError, TypeError):
            return
        self.lines.append(line)
        self.values = {name: value for name, value in scope.items() if name != "m"}

    def pick(self):
        name = self.rng.choice(list(self.values))
        return name, self.values[name]

    def index(self, x):
        def item(size):
            low, high = sorted(self.rng.randint(0, size) for _ in range(2))
            step = self.rng.choice([1, 1, 2, 3])
            return self.rng.choice(
                [":", ":", f"{low}:{high + 1}:{step}", f"::-{step}", f"{low - 1}", f"None, {low}:"]
            )

        return ", ".join([*map(item, x.shape[: self.rng.randint(0, x.ndim)]), "..."])

    def like(self, x):
        """An operand that fits `x`, most often a view of what the program writes to."""
        name, other = self.pick()
        window = f"{name}.reshape(-1)[{self.rng.randint(0, max(other.size - x.size, 0))}:]"
        fitting = [each for each, value in self.values.items() if value.shape == x.shape]
        return self.rng.choice(
            ["3", f"{name}.max()", f"{window}[:{x.size}].reshape({x.shape})"]
            + [f"{each}{turn}" for each in fitting for turn in ("", "[::-1]", ".T", "[0]")]
        )

    def view(self):
        name, x = self.pick()
        order = self.rng.sample(range(x.ndim), x.ndim)
        forms = [f"{name}[{self.index(x)}]"] * 4 + [
            f"{name}.transpose({order})",
            f"{name}.reshape({self.rng.choice([-1, (2, -1), (-1, 3), (2, -1, 2)])})",
            f"{name}.ravel()",
            f"{name}.diagonal()",
            f"m.flip({name})",
            f"m.broadcast_to({name}, {(2, *x.shape)})",
            f"m.split({name}, 2, -1)[1]",
        ]
        return f"v{len(self.values)} = {self.rng.choice(forms)}" if 0 < x.ndim < 6 else "m[0]"

    def result(self):
        """NumPy's results follow their operands' order in memory, where ours are row-major."""
        name, x = self.pick()
        forms = [f"{name} - {self.like(x)}", name, f"{name}.max(0)", f"{name}[[0, -1]]"]
        return f"v{len(self.values)} = m.asarray({self.rng.choice(forms)}).copy()"

    def write(self):
        name, x = self.pick()
        index = self.index(x)
        if not x.flags.writeable:  # which NumPy's `at` does not heed
            return "m[0]"
        try:
            part = eval(f"x[{index}]")
        except IndexError:
            return "m[0]"
        # NumPy's own assignments do not always allow for overlap, so they get copies.
        value, operand = f"m.array({self.like(part)})", self.like(x)
        return self.rng.choice(
            [
                f"{name}[{index}] = {value}",
                f"{name}[{index}] -= {self.like(part)}",
                f"{name} += {operand}",
                f"{name} %= 5",
                f"m.maximum({operand}, 2, out={name})",
                f"m.subtract({name}, {operand}, out={name}, where={name} > 3)",
                f"{name}[{name} > 5] = 1",
                f"{name}[..., m.asarray([-1, 0])] = 4",
                f"m.add.at({name}, m.asarray([0, 0, -1]), 1)",
                f"{name}.flat[1::3] = 2",
                f"{name}.sort()",
                f"{name}[{name}.argmax() % len({name})] += 1",
                f"row = {name}[{name}.argmax() % len({name}), ...]; {name} += 1; row *= 2; del row",
            ]
        )


def outcomes(function, inputs):
    """Two calls on the same tensors, and then a write that shows what the results share."""
    seen = []
    for _ in range(2):
        results = function(*inputs)
        seen.append([each.tolist() for each in (*inputs, *results)])
    for each in inputs:
        each += 1
    return [*seen, [each.tolist() for each in results]]


def check(seed, device):
    writer, scope = Writer(seed), {}
    exec(source := writer.program(14), scope)
    program = scope["program"]
    expected = outcomes(lambda *xs: program(np, *xs), [each.copy() for each in writer.inputs])
    with device:
        for wrap in (lambda function: function, vk.compile):
            found = outcomes(wrap(lambda *xs: program(vk, *xs)), [*map(vk.asarray, writer.inputs)])
            assert (found == expected) is True, source


@pytest.mark.parametrize("seed", range(24))
def test_a_program(lavapipe, seed):
    check(seed, lavapipe)


@pytest.mark.parametrize("seed", range(24, 28))
def test_on_each_device(device, seed):
    check(seed, device)


def test_in_threads(lavapipe):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(28, 36), [lavapipe] * 8))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(36, 120))
def test_more_programs(lavapipe, seed):
    check(seed, lavapipe)
