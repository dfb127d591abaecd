"""Runs a dispatch backwards. lavapipe's order is fixed, and so hides a missing barrier."""

from ci.imitations.editing import Given, Words
from vkops._spirv.binary import Opcode
from vkops._spirv.editor import ModuleEditor


def reverse_order(module: ModuleEditor) -> None:
    words = Words(module)

    def reverse(which: Given, count: Given) -> None:
        def mirrored() -> int:
            place, size = words.given(which), words.given(count)
            last = words.of(Opcode.I_SUB, size, words.number(1))
            # A later piece of a dispatch starts past its own size, and stays in order.
            return words.if_below(place, size, words.of(Opcode.I_SUB, last, place), place)

        words.replace_given(which, mirrored)

    reverse(Given.WORKGROUP, Given.WORKGROUP_COUNT)
    reverse(Given.INVOCATION, Given.WORKGROUP_SIZE)
    reverse(Given.SUBGROUP, Given.SUBGROUP_COUNT)
