"""The stand-in for cuBLAS, against an H100's captures, and otherwise against `matmul`."""

import json
import os
import pickle
import re
import subprocess

import ml_dtypes
import numpy as np
import pytest
from emulating import PROGRAMS, cublas_folders, emulate, emulate_python
from helpers import BF16, E4M3, ROOT, assert_same_bits, differ, normal
from tools.fixed_point.calls import Call, digest

import tcnum

F32 = np.float32
INVALID_VALUE, NOT_SUPPORTED = 7, 15
EAGER_FP64 = [("MathMode", 8), ("EmulationStrategy", 2)]
# Of cublasLtMatmulDescAttributes_t. Its A is the second operand here.
EPILOGUE, BIAS, B_SCALE, A_SCALE, D_SCALE, AMAX, FAST, B_MODE, A_MODE = 7, 8, 17, 18, 20, 21, 25, 31, 32

pytestmark = pytest.mark.filterwarnings("ignore::tcnum.OptionWarning")


def call(function, *arguments, **keywords):
    return function, arguments, keywords


@pytest.fixture
def run(tmp_path):
    """Gives what each call of cublas_calls.py gave, and the report."""

    def run(calls, *options, fails=False, **keywords):
        (file := tmp_path / "calls").write_bytes(pickle.dumps(list(calls)))
        ran = emulate_python(PROGRAMS / "cublas_calls.py", file, options=options, **keywords)
        assert ran.status == (2 if fails else 0), ran
        return pickle.loads(file.read_bytes()), ran.report

    return run


def mentions(section, words):
    return sum(count for text, count in section.items() if words in text)


def unreported(run, calls, is_exact):
    """The places of the inexact calls that --strict lets through."""
    inexact = {n: each for n, each in enumerate(calls) if not is_exact[n]}
    results, _ = run(inexact.values(), "--strict", fails=True)
    return [n for n, result in zip(inexact, results, strict=True) if result != NOT_SUPPORTED]


def repeated(corner, rows, columns):
    return corner[np.arange(rows) % len(corner)][:, np.arange(columns) % corner.shape[1]]


def test_the_four_routines_give_the_cards_bits(run):
    pytest.importorskip("torch", reason="needs torch: the probes' reader imports it")
    from tools.profiling.gemm.calls import load_probes

    cases = []
    for name in ("h100-sxm-gemm.npz", "h100-sxm-gemm-skinny.npz"):
        for probe, corner in load_probes(ROOT / "data/profiles" / name).items():
            if (
                corner is not None
                and probe.batches * probe.m * probe.n * probe.k < 1e7
                and probe.elements() < 1e5
            ):
                cases.append((probe, corner))

    def as_call(probe):
        (m, n, k), batch = probe[:3], (probe.batches,) * (probe.batches > 1)
        sides = (m, k), (k, n), (m, n)
        operands = [
            np.broadcast_to(repeated(x, *side), batch + side)
            for x, side in zip(probe.corners(), sides, strict=True)
        ]
        # PyTorch takes a lone row or column to be stored by rows.
        layout = ["N" if 1 in side else letter for letter, side in zip(probe.layout, sides, strict=False)]
        return call("gemm", *operands, layout=layout, alpha=probe.alpha, beta=probe.beta)

    calls = [as_call(probe) for probe, _ in cases]
    results, report = run(calls)
    is_exact = [
        d.tobytes() == np.broadcast_to(repeated(corner, probe.m, probe.n), d.shape).tobytes()
        for (probe, corner), (d, _) in zip(cases, results, strict=True)
    ]
    assert (len(cases), sum(is_exact), len(report["emulated"])) == (190, 183, 8)
    assert unreported(run, calls, is_exact) == []


def test_fp64_emulation_gives_the_cards_digests_and_counts(run):
    rows = map(json.loads, (ROOT / "data/fixed-point/calls.jsonl").read_text().splitlines())
    cases = [(Call.draw(*row["call"]), row) for row in rows]
    cases = [(each, row) for each, row in cases if each.products < 1e6 and each.k < 33_000]

    def as_call(each):
        settings = [
            *EAGER_FP64,
            ("FixedPointEmulationMantissaControl", int(each.mantissa_bits > 0)),
            ("FixedPointEmulationMaxMantissaBitCount", each.mantissa_bits),
        ]
        operands = [x if x is None or each.batches > 1 else x[0] for x in each.operands()]
        return call(
            "gemm", *operands, layout=each.layout, alpha=each.alpha, beta=each.beta, settings=settings
        )

    results, report = run((as_call(each) for each, _ in cases), "--strict")
    for (each, row), (d, bits) in zip(cases, results, strict=True):
        assert (digest(d), bits) == (row["digest"], row["bits"] if row["bits"] < 4000 else -1), each
    assert report["basis"] == {"inferred": len(cases)}
    assert len(cases) > 200
    in_fp64 = sum(row["bits"] < 0 or (row["bits"] > 79 and not each.mantissa_bits) for each, row in cases)
    assert report["mantissa_bits"]["FP64"] == in_fp64 > 0


def test_each_way_to_ask_for_fp64_emulation(run):
    capture = np.load(ROOT / "data/fixed-point/fixed-point-1.npz")
    a, b = capture["normal.a"], capture["normal.b"]
    needed = int(capture["normal.dynamic_bits"])

    def dgemm(*settings, **keywords):
        return call("gemm", a, b, layout="NN", settings=settings, **keywords)

    calls = {
        "native": dgemm(),
        "dynamic": dgemm(EAGER_FP64[1], compute=79),
        "55": dgemm(*EAGER_FP64, ("FixedPointEmulationMantissaControl", 1)),
        "39": dgemm(*EAGER_FP64, ("FixedPointEmulationMantissaBitOffset", 39 - needed)),
    }
    limited = dgemm(*EAGER_FP64, ("FixedPointEmulationMaxMantissaBitCount", 47))
    results, report = run([*calls.values(), limited, dgemm(("MathMode", 8))])
    for name, (d, _) in zip([*calls, "native", "dynamic"], results, strict=True):
        assert_same_bits(d, capture[f"normal.{name}"])
    assert report["mantissa_bits"] == {str(needed): 2, "55": 1, "39": 1, "FP64": 1}
    assert mentions(report["assumptions"], "only the eager strategy") == 1

    variables = {
        "EMULATE_DOUBLE_PRECISION": "1",
        "EMULATION_STRATEGY": "eager",
        "FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT": "20",
    }
    [(d, bits)], _ = run([dgemm()], "--strict", **{f"CUBLAS_{name}": x for name, x in variables.items()})
    assert_same_bits(d, capture["normal.20"])
    assert bits == 20


def library_call(name):
    """The whole call of a capture, as tools/capture_libraries.py made it, and the card's corner."""
    path = ROOT / f"data/libraries/{name}.safetensors"
    raw = path.read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(raw[8:start])
    metadata = header.pop("__metadata__")
    dtypes = {"F32": F32, "F16": np.float16, "BF16": BF16, "F8_E4M3": E4M3}
    t = {
        key: np.frombuffer(raw[start:][slice(*x["data_offsets"])], dtypes[x["dtype"]]).reshape(x["shape"])
        for key, x in header.items()
    }
    m, n, k = map(int, metadata["full_shape"].split("x"))
    a, b = repeated(t["a"], m, k), repeated(t["b"], k, n)
    c = repeated(t.get("c", np.zeros_like(t["d"])), m, n)
    words = re.split("[.-]", name)
    factors = {
        "alpha": 1.7 if "alpha" in words else 1,
        "beta": -0.3 if "beta" in words else int("c" in words),
    }
    compute = 77 if "tf32" in words else 68
    if words[0] in ("mm", "mm32", "addmm"):
        return call("gemm", a, b, c, compute=compute, algorithm=99 - 100 * (compute == 77), **factors), t["d"]
    attributes, pointers = {FAST: np.int8("fast" in words)}, {}
    if "bias" in t:
        attributes[EPILOGUE], pointers[BIAS] = 4, repeated(t["bias"], 1, n)
    if "a_scale" in t:
        modes = {"tensor": (0, 0), "row": (3, 3), "block": (4, 5), "vector": (4, 4)}[words[1]]
        attributes[A_MODE], attributes[B_MODE] = modes
        for number, mode, scales, lines in zip(
            (A_SCALE, B_SCALE), modes, (t["a_scale"].T, t["b_scale"]), (m, n), strict=True
        ):
            pointers[number] = repeated(scales, len(scales), lines if mode in (3, 4) else 1)
    return call(
        "lt_matmul", a, b, c, compute=compute, attributes=attributes, pointers=pointers, **factors
    ), t["d"]


LIBRARY_CAPTURES = [
    p.stem
    for p in sorted((ROOT / "data/libraries").glob("*.safetensors"))
    if not p.stem.startswith(("triton", "baddbmm"))
    and np.prod(list(map(int, p.stem.split(".")[-1].split("x")))) < 2e8
]


def test_narrow_types_epilogues_and_scales_give_the_cards_bits(run):
    calls, corners = zip(*map(library_call, LIBRARY_CAPTURES), strict=True)
    is_exact = [
        not differ(d[: len(corner), : corner.shape[1]], corner)
        for (d, _), corner in zip(run(calls)[0], corners, strict=True)
    ]
    # The profile lacks the splits of the others, most of which have a result in f32.
    assert (len(calls), sum(is_exact)) == (36, 27)
    assert unreported(run, calls, is_exact) == []


def as_predicted(a, b, in_format, gpu="H100", **call):
    return tcnum.predict(len(a), b.shape[1], len(b), gpu=gpu, in_format=in_format, **call).matmul(a, b)


def test_each_mode_picks_its_arithmetic(run):
    a, b, c = normal(40, 2048, dtype=F32), normal(2048, 24, dtype=F32), np.zeros((40, 24), F32)
    x, y, z = (each.astype(np.float16) for each in (a, b, c))
    i, j = ((each * 30).astype(np.int8) for each in (a, b))
    plain, tf32 = as_predicted(a, b, "f32"), as_predicted(a, b, "tf32")
    rounded = {name: as_predicted(a, b, name, out_format="f32") for name in ("f16", "bf16")}
    half = as_predicted(x, y, "f16", fast_accumulation=True)
    cases = [
        (call("gemm", a, b), plain),
        (call("gemm", a, b, settings=[("MathMode", 3)]), tf32),
        (call("gemm", a, b, settings=[("MathMode", 3)], compute=68), tf32),
        (call("gemm", a, b, settings=[("MathMode", 3)], compute=69), plain),
        (call("gemm", a, b, settings=[("MathMode", 1)]), rounded["f16"]),
        (call("gemm", a, b, compute=68, algorithm=99), rounded["f16"]),
        (call("gemm", a, b, compute=74), rounded["f16"]),
        (call("gemm", a, b, compute=75), rounded["bf16"]),
        (call("gemm", a, b, compute=77), tf32),
        (call("gemm", a, b, compute=78), plain),
        (call("gemm", x, y), half),
        (call("gemm", x, y, compute=64), half),
        (call("gemm", x, y, compute=68), as_predicted(x, y, "f16")),
        (
            call("gemm", x, y, compute=68, settings=[("MathMode", 16)]),
            as_predicted(x, y, "f16", wide_reduction=True),
        ),
        (call("gemm", x, y, c, compute=69), tcnum.matmul(x, y, baseline="fma", acc_format="f32")),
        (call("gemm", x, y, z, compute=65), tcnum.matmul(x, y, baseline="fma", acc_format="f16")),
        (call("gemm", i, j, c.astype(np.int32), compute=72), i.astype(np.int32) @ j),
        (call("gemm", a * np.nan, b, c + 2, alpha=0, beta=3), c + 6),
        (call("gemm", a, b, c + np.nan), plain),
    ]
    results, _ = run(each for each, _ in cases)
    for (d, _), (_, expected) in zip(results, cases, strict=True):
        assert_same_bits(d, expected)

    calls = [call("gemm", a, b, compute=77), call("gemm", a, b, settings=[("MathMode", 3)])]
    for d, _ in run(calls, "--strict", NVIDIA_TF32_OVERRIDE="0")[0]:
        assert_same_bits(d, plain)
    calls = [call("gemm", a, b, compute=78), call("gemm", a, b, settings=[("MathMode", 4)])]
    for d, _ in run(calls, gpu="B200")[0]:
        assert_same_bits(d, tcnum.matmul(a, b, gpu="B200", multiword="bf16x9"))


def test_what_the_profile_does_not_vouch_for_is_assumed(run):
    a, b = normal(32, 64, dtype=F32), normal(64, 48, dtype=F32)
    doubtful = {
        "the algorithm 5": call("gemm", a, b, compute=68, algorithm=5),
        "a workspace of 0 bytes": call("gemm", a, b, settings=[("Workspace_v2", None, 0)]),
        "atomic": call("gemm", a, b, settings=[("AtomicsMode", 1)]),
        "count of SMs": call("gemm", a, b, settings=[("SmCountTarget", 8)]),
        "pedantic": call("gemm", a, b, settings=[("MathMode", 2)]),
        "gaps": call("gemm", a, b, gap=4),
        "whichever way it is turned": call("gemm", a[:1], b, layout="TT"),
        "a workspace of 4096 bytes": call("lt_matmul", a, b, a @ b, workspace=4096),
        "cublasSsyrk was not measured": call(
            "routine", "cublasSsyrk_v2", 0, 0, 8, 8, np.array(1, F32), a, 64, np.array(0, F32), b, 48
        ),
        "cublasSdot is taken": call("routine", "cublasSdot_v2", 8, a, 1, b, 1, np.array(0, F32)),
    }
    sure = [
        call("gemm", a, b),
        call("gemm", a, b, settings=[("Workspace_v2", None, 0), ("Stream_v2", None)]),
        call("lt_matmul", a, b, a @ b),
    ]
    _, report = run([*doubtful.values(), *sure])
    assert [mentions(report["assumptions"], words) for words in doubtful] == [1] * len(doubtful)
    assert report["basis"] == {"assumed": len(doubtful), "inferred": len(sure)}

    results, report = run([*doubtful.values(), *sure], "--strict", fails=True)
    assert results[: len(doubtful)] == [NOT_SUPPORTED] * len(doubtful)
    assert report["emulated"] == {"cublasSgemm": 2, "cublasLtMatmul": 1}


def test_a_call_whose_last_products_are_left_out_is_reported(run):
    a, b = normal(128, 5762, dtype=BF16), normal(5762, 896, dtype=BF16)
    _, report = run([call("gemm", a, b, layout="TN", compute=68)])
    assert mentions(report["assumptions"], "leaves out the last products") == 1


def test_level_3_runs_on_the_unit_of_the_math_mode(run):
    a, one, zero = normal(24, 96, dtype=F32), np.array(1, F32), np.array(0, F32)
    syrk = "cublasSsyrk_v2", 1, 1, 24, 96, one, a, 96, zero, np.zeros((24, 24), F32), 24
    results, _ = run([call("routine", *syrk), call("routine", *syrk, math_mode=3)])
    units = {"baseline": "fma", "in_format": "f32"}, {"gpu": "H100", "in_format": "tf32", "convert": "rne"}
    for arrays, unit in zip(results, units, strict=True):
        assert_same_bits(arrays[-1], np.tril(tcnum.matmul(a, a.T, **unit)))


def test_activations_and_the_scale_of_d_follow_the_bias(run):
    a, b, bias = normal(32, 256, dtype=E4M3), normal(256, 48, dtype=E4M3), normal(1, 48, dtype=BF16)
    scale, c = np.full((1, 1), 0.11, F32), np.zeros((32, 48), BF16)
    pointers = {BIAS: bias, A_SCALE: scale}
    sums = tcnum.matmul(a, b, gpu="H100", a_scale=scale, bias=bias, promote_every=128)
    extras = {D_SCALE: np.full(1, 100, F32), AMAX: np.zeros(1, F32)}
    (relu, gelu, scaled), _ = run(
        [
            call("lt_matmul", a, b, c, attributes={EPILOGUE: 6}, pointers=pointers),
            call("lt_matmul", a, b, c, attributes={EPILOGUE: 36}, pointers=pointers),
            call("lt_matmul", a, b, c, out=E4M3, attributes={EPILOGUE: 4}, pointers=pointers | extras),
        ]
    )
    assert_same_bits(relu[0], np.maximum(sums, 0).astype(BF16))
    assert_same_bits(gelu[0], tcnum.apply("cublas.gelu", sums).astype(BF16))
    assert np.abs(sums).max() * 100 > 448
    assert_same_bits(scaled[0], np.clip(sums * F32(100), -448, 448).astype(E4M3))
    assert_same_bits(scaled[1][AMAX][0], np.abs(sums).max())


@pytest.mark.parametrize(
    ("element", "scale", "block", "mode"),
    [(E4M3, ml_dtypes.float8_e8m0fnu, 32, 2), (ml_dtypes.float4_e2m1fn, E4M3, 16, 1)],
)
def test_block_scales_are_read_from_their_tiles(run, element, scale, block, mode):
    a, b, c = normal(160, 256, dtype=element), normal(256, 32, dtype=element), np.zeros((160, 32), F32)
    a_scale, b_scale = (np.exp2(normal(lines, 256 // block, dtype=F32)).astype(scale) for lines in (160, 32))

    def tiled(scales):
        padded = np.pad(scales.view(np.uint8), ((0, -len(scales) % 128), (0, 0)))
        return padded.reshape(-1, 4, 32, scales.shape[1] // 4, 4).transpose(0, 3, 2, 1, 4)

    pointers = {A_SCALE: tiled(a_scale), B_SCALE: tiled(b_scale)}
    calls = [call("lt_matmul", a, b, c, attributes={A_MODE: mode, B_MODE: mode}, pointers=pointers)]
    [(d, _)], _ = run(calls, gpu="B200")
    assert_same_bits(d, tcnum.matmul(a, b, gpu="B200", a_scale=a_scale, b_scale=b_scale.T))
    assert run(calls)[0] == [NOT_SUPPORTED]


def test_a_call_that_cannot_be_right_is_refused(run):
    x, one = np.ones((8, 8), F32), np.array(1, F32)

    def sgemm(k=8, alpha=one, a=x, lda=8):
        return call("routine", "cublasSgemm_v2", 0, 0, 8, 8, k, alpha, a, lda, x, 8, one, x, 8)

    results, _ = run([sgemm(lda=7), sgemm(k=-1), call("gemm", x, x, settings=[("MathMode", 64)])])
    assert results == [INVALID_VALUE] * 3
    failing = {
        "cublasSgemm: A takes 284 bytes, and so leaves": sgemm(lda=9),
        "cublasSgemm: A is at an address that is in no allocation": sgemm(a=one),
        "alpha is in the GPU's memory": sgemm(alpha=x),
        "cublasSscal: x takes 260 bytes": call("routine", "cublasSscal_v2", 65, one, x, 1),
        "CUDA_R_32F times CUDA_R_32F, with sums in f64": call("gemm", x, x, compute=70),
        "CUBLASLT_EPILOGUE_BGRADA is not": call("lt_matmul", x, x, x, attributes={EPILOGUE: 256}),
        "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER is not": call("lt_matmul", x, x, x, pointers={11: x}),
        "calls cublasDgetrfBatched, which is not": call("routine", "cublasDgetrfBatched"),
        "calls cublasSgemm of cublas.h": call("routine", "cublasSgemm"),
    }
    results, report = run(failing.values(), fails=True)
    assert results == [NOT_SUPPORTED] * len(failing)
    assert [mentions(report["failures"], words) for words in failing] == [1] * len(failing)


def test_no_declared_function_is_left_to_the_real_library(run):
    headers = "".join(path.read_text() for path in cublas_folders()[0].glob("cublas*.h"))
    names = sorted(set(re.findall(r"CUBLASWINAPI\s+(cublas\w+)\s*\(", headers)))
    assert len(names) > 700
    results, _ = run([call("missing", [*names, "cublasNothing"]), call("gemm", np.eye(2), np.eye(2))])
    assert results[0] == ["cublasNothing"]


def test_a_program_with_the_real_headers_and_libraries(tmp_path):
    headers, libraries = cublas_folders()
    linking = [
        f"-L{libraries}",
        f"-Wl,-rpath,{libraries},--no-as-needed",
        "-lcublas",
        "-lcublasLt",
        "-lcudart",
    ]
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", f"-I{headers}", f"-I{headers}/cccl"]
    subprocess.run(
        [*compiler, PROGRAMS / "cublas_program.cpp", "-o", tmp_path / "program", *linking], check=True
    )
    status, printed, _, report = emulate(tmp_path / "program")
    assert (printed, status, report["failures"]) == ("", 0, {})
    assert report["emulated"]["cublasLtMatmul"] == 3
