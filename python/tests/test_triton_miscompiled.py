"""Machine code in which ptxas has lost the address of a wgmma's operand."""

import subprocess

import pytest

triton = pytest.importorskip("triton")
from tcnum.triton._miscompiled import adds_to_undefined_descriptor, is_miscompiled  # noqa: E402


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


@pytest.mark.parametrize("index", ["%tid", "%ctaid"])  # The second is added in uniform registers.
@pytest.mark.parametrize(("upper", "is_faulty"), [("x", True), ("y", False)])
def test_it_is_found_in_a_binary(index, upper, is_faulty, tmp_path):
    source, cubin = tmp_path / "kernel.ptx", tmp_path / "kernel.cubin"
    source.write_text(f"""
    .version 8.0
    .target sm_90a
    .address_size 64
    .visible .entry add(.param .u64 out) {{
      .reg .b32 x, y;
      .reg .b64 to, descriptor;
      mov.u32 x, {index}.x;
      mov.u32 y, {index}.y;
      mov.b64 descriptor, {{x, {upper}}};
      add.u64 descriptor, descriptor, 0x4000004000000002;
      ld.param.u64 to, [out];
      st.global.u64 [to], descriptor;
    }}""")
    subprocess.run([triton.knobs.nvidia.ptxas.path, "-arch=sm_90a", source, "-o", cubin], check=True)
    assert is_miscompiled("wgmma.mma_async", cubin.read_bytes()) == is_faulty
