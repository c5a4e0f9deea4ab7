"""tcnum.ptx: what Python adds to the executor, whose own tests are in tests/ptx."""

import ctypes
import pickle
import signal
import struct

import numpy as np
import pytest
from helpers import assert_same_bits, differ, normal

import tcnum
from tcnum import ptx

HEAD = """.version 8.0
.target sm_90a
.address_size 64
.file 1 "scale.cu"
"""
SCALE = (
    HEAD
    + """
.global .align 4 .f32 offset = 0f00000000;
.visible .entry scale(.param .u64 x, .param .f32 factor, .param .u32 step) {
  .reg .b32 %r<3>;
  .reg .b64 %d<3>;
  .reg .f32 %f<4>;
  ld.param.u64 %d0, [x];
  ld.param.f32 %f0, [factor];
  ld.param.u32 %r0, [step];
  mov.u32 %r1, %tid.x;
  mul.wide.s32 %d1, %r1, %r0;
  add.s64 %d0, %d0, %d1;
  .loc 1 7 0
  ld.global.f32 %f1, [%d0];
  ld.global.f32 %f2, [offset];
  mul.f32 %f3, %f1, %f0;
  add.f32 %f3, %f3, %f2;
  .loc 1 8 0
  st.global.f32 [%d0], %f3;
  ret;
}
.visible .entry fill(.param .align 8 .b8 job[16]) {
  .reg .b64 %d<2>;
  ld.param.u64 %d0, [job];
  ld.param.u64 %d1, [job+8];
  st.global.u64 [%d0], %d1;
  ret;
}
.visible .entry count(.param .u64 total) {
  .reg .b32 %r;
  .reg .b64 %d;
  .reg .f32 %f;
  ld.param.u64 %d, [total];
  mov.u32 %r, %ctaid.x;
  cvt.rn.f32.u32 %f, %r;
  div.rn.f32 %f, %f, 0f40400000;
  red.global.add.f32 [%d], %f;
  ret;
}
.visible .entry spin() {
  .reg .b64 %d;
  .reg .pred %p;
  mov.u64 %d, 1;
again:
  add.u64 %d, %d, 2;
  setp.ne.u64 %p, %d, 0;
  @%p bra again;
  ret;
}
"""
)


@pytest.fixture
def module():
    return ptx.Module(SCALE, gpu="H100")


def test_a_module_describes_itself(module):
    assert module.kernels == ("scale", "fill", "count", "spin")
    assert module.card == ptx.find_card("H100")
    assert (module.card.capability, module.card.multiprocessors) == (90, 132)
    assert module.signature("scale").parameters[1] == ptx.Parameter("factor", "f32", 4)


@pytest.mark.parametrize("numbers", [(0.1, 4), (np.float32(0.1), np.int32(4)), (struct.pack("f", 0.1), 4)])
def test_numbers_come_in_any_spelling(module, numbers):
    x = normal(40, dtype=np.float32)
    expected = x * np.float32(0.1)
    report = module.launch("scale", 1, 40, x, *numbers)
    assert_same_bits(x, expected)
    assert report.instructions["st"] == 1
    assert not report.remarks


def test_a_reversed_view_and_a_tensor_are_pointers(module):
    x = np.arange(6, dtype=np.float32)
    module.launch("scale", (1,), [3, 1], x[::-2], 2, -8)
    assert x.tolist() == [0, 2, 2, 6, 4, 10]
    tensor = pytest.importorskip("torch").arange(6.0)
    module.launch("scale", 1, 2, tensor[4:], 2, 4)
    assert tensor.tolist() == [0, 1, 2, 3, 8, 10]


def test_a_variable_is_a_view_and_fusion_can_be_turned_off():
    x, factor = normal(64, dtype=np.float32), np.float32(0.1)
    results = {}
    for fuses in (True, False):
        module = ptx.Module(SCALE.encode(), fuses=fuses)
        module.variable("offset", np.float32)[0] = 0.25
        results[fuses] = x.copy()
        module.launch("scale", 1, 64, results[fuses], factor, 4)
    assert_same_bits(results[True], np.float32(np.float64(x) * np.float64(factor) + 0.25))
    assert_same_bits(results[False], x * factor + np.float32(0.25))
    assert differ(*results.values())


def test_a_struct_reaches_only_the_memory_that_is_listed(module):
    class Job(ctypes.Structure):
        _fields_ = (("to", ctypes.c_void_p), ("value", ctypes.c_uint64))

    x = np.zeros(1, np.uint64)
    jobs = (
        struct.pack("QQ", x.ctypes.data, 1),
        Job(x.ctypes.data, 2),
        np.array((x.ctypes.data, 3), "u8,u8")[()],
    )
    for value, job in enumerate(jobs, 1):
        module.launch("fill", 1, 1, job, memory=[x])
        assert x[0] == value
    with pytest.raises(ptx.KernelError, match="reaches 8 bytes at"):
        module.launch("fill", 1, 1, jobs[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, 1.0), "takes 3 arguments, but was given 2"),
        ((None, 1.0, 4.0), r"argument 2 is a Python float, but the kernel declares \.u32"),
        ((None, np.float64(1), 4), r"argument 1 is a NumPy float64, but the kernel declares \.f32"),
        ((None, np.int32(1), 4), "argument 1 is a NumPy int32"),
        ((None, 1.0, np.float32(4)), "argument 2 is a NumPy float32"),
        ((None, 1.0, 2**32), "argument 2 is 4294967296; it must be from -2147483648 to 4294967295"),
        ((None, 1.0, np.zeros(1)), "argument 2 is an array"),
        (([1.0], 1.0, 4), "argument 0 is a Python list"),
        ((b"abc", 1.0, 4), "argument 0 is 3 bytes"),
        ((np.zeros(1, ">f4"), 1.0, 4), "cannot read"),
    ],
)
def test_an_argument_must_fit_its_parameter(module, arguments, message):
    with pytest.raises(tcnum.Error, match=message):
        module.launch("scale", 1, 1, *arguments)


def test_an_error_has_its_kind_and_its_line(module):
    whole = np.zeros(8, np.float32)
    with pytest.raises(ptx.KernelError, match=r"scale\.cu:7") as raised:
        module.launch("scale", 1, 5, whole[:4], 1, 4)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.kind, error.location.file, error.location.line) == ("address", "scale.cu", 7)
    whole.flags.writeable = False
    with pytest.raises(ptx.KernelError, match="read-only") as raised:
        module.launch("scale", 1, 1, whole, 1, 4)
    assert raised.value.location.line == 8


def test_a_remark_is_reported_and_warned_of(module):
    with pytest.warns(tcnum.OptionWarning, match=r"red at line \d+ of the PTX"):
        (remark,) = module.launch("count", 9, 1, np.zeros(1, np.float32)).remarks
    assert remark.kind == "may-differ"


def test_printf_goes_to_pythons_output(capsys):
    text = """
    .extern .func (.param .b32 n) vprintf(.param .b64 format, .param .b64 values);
    .global .b8 words[4] = {104, 105, 10, 0};
    .visible .entry greet() {
      .reg .b64 %d;
      .param .b64 format;
      .param .b64 values;
      .param .b32 n;
      cvta.global.u64 %d, words;
      st.param.b64 [format], %d;
      st.param.b64 [values], 0;
      call.uni (n), vprintf, (format, values);
      ret;
    }"""
    assert ptx.Module(HEAD + text).launch("greet", 2, 1).output == capsys.readouterr().out == "hi\nhi\n"


def test_a_signal_stops_a_kernel_that_never_ends(module):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            module.launch("spin", 4, 32)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_a_tensor_map_copies_a_box():
    text = """
    .visible .entry paste(.param .align 64 .b8 map[128]) {
      .shared .align 128 .b32 box[8];
      .reg .b32 %r<3>;
      .reg .b64 %d;
      .reg .pred %p;
      mov.u32 %r0, %tid.x;
      mov.u32 %r1, box;
      mad.lo.u32 %r2, %r0, 4, %r1;
      st.shared.u32 [%r2], %r0;
      fence.proxy.async;
      bar.sync 0;
      setp.ne.u32 %p, %r0, 0;
      @%p ret;
      mov.u64 %d, map;
      cvta.param.u64 %d, %d;
      mov.u32 %r0, 4;
      mov.u32 %r2, 1;
      cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d, {%r0, %r2}], [%r1];
      cp.async.bulk.commit_group;
      cp.async.bulk.wait_group 0;
      ret;
    }"""
    x, expected = np.full((2, 4, 8), -1, np.int32)
    ptx.Module(HEAD + text).launch("paste", 1, 8, ptx.TensorMap(x, (2, 4)))
    expected[1:3, 4:] = np.arange(8).reshape(2, 4)
    assert_same_bits(x, expected)
    assert bytes(ptx.TensorMap(x.view(np.uint8), (2, 4), element="s32")) == bytes(ptx.TensorMap(x, (2, 4)))
    with pytest.raises(tcnum.Error, match="contiguous last dimension"):
        ptx.TensorMap(x.T, (2, 4))


def test_a_unit_takes_the_place_of_an_instruction():
    text = """
    .visible .entry multiply(.param .u64 out, .param .u32 a, .param .u32 b) {
      .reg .b32 %a, %b;
      .reg .b64 %d;
      .reg .f32 %f<4>;
      ld.param.u64 %d, [out];
      ld.param.u32 %a, [a];
      ld.param.u32 %b, [b];
      mov.f32 %f0, 0f3F800000;
      mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
        {%f0, %f1, %f2, %f3}, {%a, %a, %a, %a}, {%b, %b}, {%f0, %f0, %f0, %f0};
      st.global.f32 [%d], %f0;
      ret;
    }"""
    operands = [np.full(2, 2.0**each, np.float16).tobytes() for each in (-12, -13)]
    coarse, d = tcnum.Unit(tcnum.find_instruction("H100", "f16"), alignment_bits=20), np.zeros(1, np.float32)
    for unit, expected in ((None, 1 + 2**-21), (coarse, 1)):
        ptx.Module(HEAD + text, unit=unit).launch("multiply", 1, 32, d, *operands)
        assert d[0] == expected
