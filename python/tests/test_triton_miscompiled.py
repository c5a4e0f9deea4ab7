"""Machine code in which ptxas has lost the address of a wgmma's operand."""

import pytest

pytest.importorskip("triton")
from tcnum.triton._miscompiled import adds_to_undefined_descriptor


@pytest.mark.parametrize(
    ("instructions", "is_faulty"),
    [
        (["IADD3 R8, P4, R1, 0x2, RZ", "IADD3.X R9, R1, -0x7fffffe0, RZ, P4, !PT"], True),
        (["UIADD3 UR4, UP0, UR32, 0x2, URZ", "UIADD3.X UR5, UR32, 0x40000040, URZ, UP0, !UPT"], True),
        (["IADD3 R8, P4, R6, 0x2, RZ", "IADD3.X R9, R7, -0x7fffffe0, RZ, P4, !PT"], False),
        (["IADD3 R8, P4, R6, 0x2, RZ", "MOV R6, RZ", "IADD3.X R9, R6, -0x7fffffe0, RZ, P4, !PT"], False),
    ],
)
def test_one_register_for_both_words_of_a_descriptor_is_found(instructions, is_faulty):
    assembly = "".join(f"/*{16 * n:04x}*/  {each} ;\n" for n, each in enumerate(instructions))
    assert adds_to_undefined_descriptor(assembly) == is_faulty
