"""Triton kernels under emulate, against a card's results and against what they mean."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, assert_same_bits, bits, differ, line_of, normal

import tcnum
from tcnum.ptx import KernelError

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language
from tools.triton_kernels import corner_kernels  # noqa: E402
from tools.triton_kernels.capture import ALL_CONFIGURATIONS, digest  # noqa: E402
from tools.triton_kernels.configurations import CONFIGURATIONS, Launches  # noqa: E402
from tools.triton_kernels.further_configurations import FurtherLaunches  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.* is only reported:tcnum.OptionWarning")

emulate = tcnum.triton.emulate
VERSION = ".".join(triton.__version__.split(".")[:2])
HASHES = json.loads((ROOT / f"data/triton/hashes-{VERSION}.json").read_text())["hashes"]
for_each_vendor = pytest.mark.parametrize("gpu", ["H100", "MI300X"])

# Compiling takes the time, so later versions replay a quarter of the tutorials' sweeps.
IS_THOROUGH = VERSION == "3.6" or int(os.environ.get("TCNUM_TEST_EFFORT", "1")) > 1
REPLAYED = [name for n, name in enumerate(HASHES) if IS_THOROUGH or n % 4 == 0 or name not in CONFIGURATIONS]
REPORTED = {
    r"layer_norm_gradient": "uses what one returns",
    r"functions\((4|20|140),|rows\('(elementary|special)', 'f(32|64)'": "NaN",
}


@pytest.mark.parametrize("name", REPLAYED)
def test_a_configuration_has_the_cards_bits(name):
    with emulate("H100") as coverage:
        assert digest(ALL_CONFIGURATIONS[name]("cpu")) == HASHES[name]
    assert not coverage.assumptions
    expected = next((words for pattern, words in REPORTED.items() if re.match(pattern, name)), None)
    assert bool(coverage.missed) == bool(expected), coverage.missed
    assert all(expected in why for why in coverage.missed.values())


def test_only_the_kernel_with_block_pointers_lacks_hashes():
    lacking = {name.partition("(")[0] for name in ALL_CONFIGURATIONS if name not in HASHES}
    assert lacking == ({"attention"} if VERSION == "3.9" else set())  # That version has none.


def test_the_h100s_captures_have_the_hashes_of_the_h200s():
    captured = np.load(ROOT / "data/triton/tutorials.npz")
    hashes = json.loads((ROOT / "data/triton/hashes-3.6.json").read_text())["hashes"]
    for name in CONFIGURATIONS:
        results = [captured[each] for each in captured if each.rpartition(".")[0] == name]
        assert digest([torch.from_numpy(x) for x in results]) == hashes[name]
    first = np.load(ROOT / "data/triton/triton-1.npz")
    results = [torch.from_numpy(first[each]) for each in first]
    assert digest(results) == hashes["first_eleven()"]


@pytest.mark.parametrize(
    ("gpu", "instruction"),
    [("A100", "mma.m16n8k16"), ("L40S", "mma.m16n8k16"), ("B200", "tcgen05.mma"), ("sm_120", "mma.m16n8k16")],
)
def test_another_gpu_gets_its_own_instruction(gpu, instruction):
    with emulate(gpu) as coverage:
        (d,) = Launches("cpu").matmul("bf16", "f32", (64, 64, 32), 4)
    operands = Launches("cpu")
    b, a = operands._draw("bf16", 336, 80), operands._draw("bf16", 100, 336)
    assert any(instruction in name for name in coverage.emulated)
    assert coverage.assumptions
    assert_same_bits(d, tcnum.matmul(a, b, gpu=gpu))
    assert differ(d, tcnum.matmul(a, b, gpu="H100" if gpu in ("A100", "L40S") else "A100"))


@pytest.mark.parametrize(("gpu", "style"), [("B200", ""), ("B200", "flatten, roles"), ("sm_120", "")])
def test_blackwells_persistent_products_equal_matmul(gpu, style):
    with emulate(gpu):
        (d,) = FurtherLaunches("cpu").persistent("descriptors", "f16", (128, 64, 64), style)
    operands = Launches("cpu")
    a, b = operands._draw("f16", 300, 336), operands._draw("f16", 208, 336)
    assert_same_bits(d, tcnum.matmul(a, b.T, gpu=gpu).half())


@triton.jit
def integer_product(A, B, D):
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(D + square, tl.dot(tl.load(A + square), tl.load(B + square)))


def test_another_gpu_is_an_assumption():
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 64, 64), np.int8)
    operands = torch.tensor(a), torch.tensor(b), torch.zeros(64, 64, dtype=torch.int32)
    with pytest.warns(tcnum.triton.AssumptionWarning, match="as Hopper does"), emulate("A100"):
        integer_product[(1,)](*operands)
    assert_same_bits(operands[2], a.astype(np.int32) @ b)
    with pytest.raises(tcnum.Error, match="strict is set"), emulate("A100", strict=True):
        integer_product[(1,)](*operands)


@pytest.mark.parametrize(
    ("gpu", "source", "result", "value", "expected"),
    [
        ("L40S", "float32", "float8_e4m3fn", 1.0625 + 2**-20, 1),  # It is cut to f16 first.
        ("H100", "float32", "float8_e4m3fn", 1.0625 + 2**-20, 1.125),
        ("A100", "float16", "float8_e5m2", 1.125, 1.25),  # A tie goes away from zero.
        ("H100", "float16", "float8_e5m2", 1.125, 1),
    ],
)
def test_each_gpu_narrows_to_fp8_in_its_own_way(gpu, source, result, value, expected, monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")  # One process must get each of them right.
    x, z = torch.full((4,), value, dtype=getattr(torch, source)), torch.zeros(4, dtype=getattr(torch, result))
    with emulate(gpu):
        corner_kernels.narrow[(1,)](x, z, 4)
    as_pytorch = x.to(z.dtype).float().tolist()  # From 3.9 on, Triton rounds once and to even on every GPU.
    assert z.float().tolist() == (as_pytorch if VERSION == "3.9" else 4 * [expected])


def test_the_first_kernel_of_a_process_may_convert_to_fp8():
    test = f"{__file__}::test_each_gpu_narrows_to_fp8_in_its_own_way"
    assert "1 passed" in run_pytest(test, "-k", "L40S")


@triton.jit
def scaled(A, Scales, B, D, FORMAT: tl.constexpr, BYTES: tl.constexpr):
    i = tl.arange(0, 64)
    a = tl.load(A + i[:, None] * BYTES + tl.arange(0, BYTES)[None, :])
    scales = tl.load(Scales + i[:, None] * 2 + tl.arange(0, 2)[None, :])
    b = tl.load(B + i[:, None] * 64 + i[None, :])
    tl.store(D + i[:, None] * 64 + i[None, :], tl.dot_scaled(a, scales, FORMAT, b, None, "bf16"))


@pytest.mark.parametrize("name", ["e5m2", "e2m1"])
@pytest.mark.parametrize("gpu", ["A100", "MI300X"])
def test_block_scales_apply_without_an_instruction_for_them(gpu, name):
    # These sums are exact in any order.
    draw = np.random.default_rng(1).integers
    a, exponents, b = draw(-4, 5, (64, 64)), draw(-2, 3, (64, 2)), draw(-8, 9, (64, 64))
    codes = bits(tcnum.convert(a.astype(float), name))
    codes = codes[:, ::2] | codes[:, 1::2] << 4 if name == "e2m1" else codes
    operands = torch.tensor(codes), torch.tensor(exponents + 127).byte(), torch.tensor(b).bfloat16()
    d = torch.zeros(64, 64)
    with emulate(gpu) as coverage:
        scaled[(1,)](*operands, d, name, codes.shape[1])
    assert_same_bits(d, np.float32(a * np.repeat(2.0**exponents, 32, axis=1) @ b))
    assert not coverage.may_differ


@triton.jit
def count(X, Totals, length, BLOCK: tl.constexpr):
    if tl.program_id(0) * BLOCK >= length:
        return
    j = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + j, mask=j < length, other=0)
    tl.atomic_add(Totals + j % 3, x, mask=j < length)
    tl.store(Totals + 3 + tl.program_id(0), x.argmax(0))
    if x.dtype == tl.int32:
        tl.atomic_cas(Totals + 6 + tl.arange(0, 2), tl.zeros((2,), x.dtype), tl.full((2,), 7, x.dtype))


@pytest.mark.parametrize(("gpu", "operation"), [("H100", "atom"), ("MI300X", "atomic_rmw")])
def test_atomic_additions_of_floats_are_reported(gpu, operation):
    x, totals = torch.arange(10, dtype=torch.int32), torch.tensor([0] * 7 + [5], dtype=torch.int32)
    with emulate(gpu) as coverage:
        count[(4,)](x, totals, 10, 4)
    assert totals.tolist() == [18, 12, 15, 3, 3, 1, 7, 5]
    assert not coverage.may_differ
    message = f"{operation} may differ, as .* in any order"
    with pytest.warns(tcnum.triton.UnmodelledOperationWarning, match=message), emulate(gpu) as coverage:
        count[(4,)](x.float(), totals.float(), 10, 4)
    assert coverage.may_differ == {operation: 1}
    with pytest.raises(tcnum.Error, match=message), emulate(gpu, strict=True):
        count[(4,)](x.float(), totals.float(), 10, 4)


@triton.jit
def keep(Y, x: tl.bfloat16, n: tl.int32):
    tl.store(Y + n, x)


@for_each_vendor
def test_numbers_are_passed_as_by_tritons_launcher(gpu):
    y = torch.zeros(1, dtype=torch.bfloat16)
    with emulate(gpu):
        keep[(1,)](y, 1 + 3 * 2**-9, 0)
        with pytest.raises(tcnum.Error, match=r"keep at .*: n is 0\.5; it must be an integer"):
            keep[(1,)](y, 2.0, 0.5)
        with pytest.raises(tcnum.Error, match=r"grid is 1\.5; it must be an integer"):
            keep[(1.5,)](y, 2.0, 0)
    assert y.item() == 1  # It is cut, not rounded.


@triton.autotune([triton.Config({"STEP": 32}), triton.Config({"STEP": 16})], key=[])
@triton.jit
def by_descriptors(a, b, D, STEP: tl.constexpr):
    sums = tl.zeros((64, 64), tl.float32)
    for first in range(0, 96, STEP):
        sums = tl.dot(a.load([0, first]), b.load([0, first]).T, sums)
    tl.make_tensor_descriptor(D, [60, 64], [64, 1], [64, 64]).store([0, 0], sums)


@pytest.mark.parametrize("gpu", ["H100", "A100"])
def test_descriptors_and_autotuning_work_inside_torchs_emulation(gpu):
    a, b, d = torch.from_numpy(normal(60, 88)), torch.from_numpy(normal(64, 88)), torch.zeros(64, 64)
    with tcnum.torch.emulate(gpu), emulate(gpu) as coverage:
        by_descriptors[(1,)](*(TensorDescriptor.from_tensor(x, [64, 32]) for x in (a, b)), d)
    assert_same_bits(d[:60], tcnum.matmul(a, b.T, gpu=gpu))
    assert not bits(d[60:]).any()
    assert "first configuration" in str(coverage)


@triton.jit
def shift(X, Y, down, up, BLOCK: tl.constexpr):
    x = tl.load(X + down + tl.arange(0, BLOCK))
    tl.store(Y + up + tl.arange(0, BLOCK), x)


@for_each_vendor
def test_a_load_is_held_to_the_storage_and_a_store_to_the_view(gpu):
    x, y = torch.arange(12.0), torch.zeros(12)
    with emulate(gpu):
        shift[(1,)](x[4:8], y[4:8], -2, 0, 4)
        for down, up, words in ((6, 0, "tl.load"), (0, 2, "tl.store"), (0, -2, "tl.store")):
            with pytest.raises(KernelError, match=rf"test_triton\.py:{line_of(shift, words)}\b") as raised:
                shift[(1,)](x[4:8], y[4:8], down, up, 4)
            assert (raised.value.kind, raised.value.location.line) == ("address", line_of(shift, words))
            assert ('bounds="storage"' in str(raised.value)) == (words == "tl.store")
    assert not y[:4].any()
    assert not y[8:].any()
    with emulate(gpu, bounds="storage"):
        shift[(1,)](x[4:8], y[4:8], 0, 4, 4)
    assert y[8:].tolist() == [4, 5, 6, 7]


@triton.jit
def follow(Table, given, scalars):
    inner = tl.load(Table).to(tl.pointer_type(tl.int64))
    x = tl.load(tl.load(inner).to(tl.pointer_type(tl.float32)))
    tl.store(given.to(tl.int64).to(tl.pointer_type(tl.float32)), x * scalars[0] + scalars[1][0])


def test_pointers_lead_to_tensors_that_were_not_passed():
    x, y = torch.tensor([1.0, 3.0]), torch.zeros(1)
    inner = torch.tensor([x[1:].data_ptr()])
    with emulate():
        follow[(1,)](torch.tensor([inner.data_ptr()]), y.data_ptr(), (0.5, (2,)))
        assert y.item() == 3.5
        with pytest.raises(KernelError, match="in no allocation"):
            follow[(1,)](torch.tensor([2**55]), y.data_ptr(), (0.5, (2,)))


@triton.jit
def large(A, B, D, K, BLOCK: tl.constexpr):
    i, sums = tl.arange(0, BLOCK), tl.zeros((BLOCK, BLOCK), tl.float32)
    square = i[:, None] * BLOCK + i[None, :]
    for k in range(K):
        sums = tl.dot(tl.load(A + k * BLOCK * BLOCK + square), tl.load(B + k * BLOCK * BLOCK + square), sums)
    tl.store(D + square, sums)


def test_a_launch_keeps_within_the_cards_limits():
    x = torch.ones(128, 128).half()
    with emulate():
        with pytest.raises(triton.OutOfResources, match=r"large at .*test_triton\.py:\d+.*327680"):
            large[(1,)](x, x, x, 0, 128, num_stages=5)
        with pytest.raises(tcnum.Error, match=r"shift at .*test_triton\.py:\d+.*65536"):
            shift[(1, 65536)](x, x, 0, 0, 4)
        shift[(0,)](x[:0], x[:0], 0, 0, 4)


def test_a_launch_and_a_warmup_give_the_compiled_kernel():
    x, y = torch.arange(4.0), torch.zeros(4)
    with emulate("A100"):
        warmed = shift.warmup(torch.float32, torch.float32, 0, 0, 4, grid=(1,), num_warps=2)
        warmed._init_handles()
        assert (warmed.metadata.num_warps, warmed.metadata.target.arch) == (2, 80)
        assert 0 < warmed.n_regs < 32
        warmed[(1, 1, 1)](x, y, 0, 0, 4)
        assert shift[(1,)](x, y, 0, 0, 4, num_warps=2) is warmed
        assert triton.runtime.driver.active.utils.get_device_properties(0)["multiprocessor_count"] == 108
    assert y.tolist() == [0, 1, 2, 3]
    with emulate("T4"):
        assert ".target sm_75" in shift[(1,)](x, y, 0, 0, 4, num_warps=2).asm["ptx"]


@triton.jit(debug=True)
def talk(X):
    tl.device_print("x", tl.load(X))
    tl.device_assert(tl.load(X) > 0, "x is positive")


def test_a_kernel_prints_and_asserts(capsys):
    with pytest.raises(KernelError, match="x is positive") as raised, emulate():
        talk[(1,)](torch.tensor([-7]).int(), num_warps=1)
    assert raised.value.kind == "assertion"
    assert "x: -7" in capsys.readouterr().out


@triton.autotune([triton.Config({"BLOCK": each}) for each in (2048, 64, 128)], key=[])
@triton.jit
def add_up(X, Total, length, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK < 2048)
    sums = tl.zeros((BLOCK,), Total.type.element_ty)
    for first in range(0, length, BLOCK):
        sums += tl.load(X + first + tl.arange(0, BLOCK))
    tl.store(Total, tl.load(Total) + tl.sum(sums, 0))


def total_of(x, **options):
    total = torch.ones(1, dtype=x.dtype)
    with emulate(**options) as coverage:
        add_up[(1,)](x, total, len(x))
    return total.item(), add_up.best_config.kwargs["BLOCK"], list(coverage.assumptions)


def test_a_configuration_can_be_chosen():
    x = torch.from_numpy(normal(1024, dtype=np.float32))
    first, block, (assumed,) = total_of(x)
    assert block == 64
    assert "first configuration that fits" in assumed
    last, *rest = total_of(x, config=2, strict=True)
    assert (last != first, rest) == (True, [128, []])
    with pytest.warns(tcnum.OptionWarning, match="no effect on BLOKC, which"):
        assert total_of(x, config={"BLOCK": 128, "BLOKC": 1}) == (last, 128, [])
    for config, message in (
        (3, "has 3 configurations"),
        ({"BLOCK": 1}, "no configuration"),
        ("best", "index"),
    ):
        with pytest.raises(tcnum.Error, match=message):
            total_of(x, config=config)
    assert not add_up.cache


def test_all_configurations_can_be_run():
    x = torch.from_numpy(normal(1024, dtype=np.float32))
    total, block, (assumed,) = total_of(x, config="all")
    assert (total, block) == total_of(x)[:2]
    assert "2 different results" in assumed
    assert total_of(torch.arange(1024).int(), config="all", strict=True) == (1 + 1023 * 512, 64, [])
    with pytest.raises(KernelError, match="configuration was BLOCK: 128"):
        total_of(torch.ones(192), config="all")


@triton.jit
def unknown(X):
    tl.store(X, tl.inline_asm_elementwise("stacksave.u32 $0;", "=r,r", [tl.load(X)], tl.int32, False, 1))


def test_what_cannot_be_emulated_is_refused(monkeypatch):
    line = line_of(unknown, "stacksave")
    with pytest.raises(tcnum.Error, match=rf"(?=.*stacksave).*test_triton\.py:{line}\b"), emulate():
        unknown[(1,)](torch.zeros(1).int())
    with pytest.raises(tcnum.Error, match="on meta"), emulate():
        count[(1,)](torch.zeros(4, device="meta"), torch.zeros(4), 4, 4)
    with pytest.raises(tcnum.Error, match="sm_75"), emulate("V100"):
        pass
    # The interpreter leaves its own functions in place of the compiler's.
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr(tl.core, "load", lambda: None)
    with pytest.raises(tcnum.Error, match="interpreter has run"), emulate():
        pass
    monkeypatch.setattr(triton, "__version__", "3.2.0")
    with pytest.raises(tcnum.Error, match=r"3\.2\.0.*3\.6 to 3\.9"), emulate():
        pass


def run_pytest(*words, **settings):
    command = [sys.executable, "-m", "pytest", "-p", "tcnum.pytest_plugin", "-p", "no:cacheprovider", *words]
    settings = os.environ | settings | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, env=settings, text=True, capture_output=True, timeout=300).stdout


def test_the_pytest_option_emulates_a_suite_that_is_set_for_the_interpreter():
    suite = ROOT / "examples/python/test_triton_kernel.py"
    printed = run_pytest("--tcnum-gpu", "H100", suite, TRITON_INTERPRET="1")
    assert "2 passed" in printed
    assert printed.count("emulated: wgmma") == 1


LONG_KERNEL = """
import pytest, torch, triton, triton.language as tl

@triton.jit
def long(X, ASSEMBLY: tl.constexpr):
    x = tl.load(X)
    for _ in tl.static_range(200):
        x = x * x + x
    tl.store(X, tl.inline_asm_elementwise(ASSEMBLY + "mov.b32 $0, $1;", "=r,r", [x], tl.int32, False, 1))

@pytest.mark.parametrize("assembly", ["", " ", "stacksave.u32 $0;"])
def test_long(assembly):
    long[(1,)](torch.zeros(1).int(), assembly)
"""


def test_pytest_gives_one_summary_and_a_short_refusal(tmp_path):
    (tmp_path / "test_long.py").write_text(LONG_KERNEL)
    printed = run_pytest("--tcnum-gpu", "A100", tmp_path)
    assert "1 failed, 2 passed" in printed
    assert "test_long.py:9" in printed
    assert printed.count("as Hopper does") == 1
    assert len(printed) < 20000
