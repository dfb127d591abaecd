"""How much of a product's main loop multiplies, from the listing of AMD's compiler."""

import re

from ci.kernels.drivers import python_on

_MULTIPLY = re.compile(r"v_(dual_)?(fma|fmac|mad|mac|dot\d|dot\dc|wmma)_")

# Each product's dtype, and the features that it goes without.
PRODUCTS = {
    "float32": ("float32", ""),
    "int8, plain": ("int8", "cooperative_matrix"),
    "float16, cooperative": ("float16", ""),
    "int8, cooperative": ("int8", ""),
}


def multiply_share(chip: str, product: str) -> float:
    """Of the instructions in the innermost loop around most of the multiplications."""
    dtype, without = PRODUCTS[product]
    program = f"import vkops as vk; a = vk.zeros((4096, 4096), {dtype!r}); a @ a"
    ran = python_on(chip, "-c", program, RADV_DEBUG="asm", VKOPS_DISABLE=without)
    ran.check_returncode()
    lines = [line.strip() for line in ran.stderr.rpartition("BB0:")[2].splitlines()]
    labels = {line[:-1]: place for place, line in enumerate(lines) if re.fullmatch(r"BB\d+:", line)}
    loops = []
    for place, line in enumerate(lines):
        target = re.match(r"s_c?branch\w* (BB\d+)", line)
        if target and labels.get(target[1], place) < place:
            body = [each for each in lines[labels[target[1]] : place + 1] if ";" in each]
            loops.append((sum(bool(_MULTIPLY.match(each)) for each in body), -len(body)))
    multiplies, negated_length = max(loops)
    return multiplies / -negated_length
