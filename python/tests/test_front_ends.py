"""The command, C and Python give one request the same bits and the same notes."""

import ctypes
import json
import os
import random
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT

import tcnum

BUILD = Path(os.environ.get("TCNUM_BUILD", ROOT / "build"))
EFFORT = int(os.environ.get("TCNUM_TEST_EFFORT", "1"))
REFUSED = "refused"


class Matrix(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("format", ctypes.c_char_p), ("sizes", ctypes.c_int64 * 6))


def matrix(x, shape=None):
    if x is None:
        return None
    batches, rows, columns = shape or (1, 1, *x.shape)[-3:]
    sizes = (batches, rows, columns, rows * columns, columns, 1)
    return ctypes.pointer(Matrix(x.ctypes.data, tcnum.Format(x.dtype).name.encode(), sizes))


class Operands(ctypes.Structure):
    _fields_ = (("each", ctypes.POINTER(Matrix) * 7),)


@pytest.fixture(scope="module")
def c():
    library = ctypes.CDLL(str(BUILD / "libtcnum/libtcnum.so"))
    library.tcnum_last_warning.restype = ctypes.c_char_p
    return library


def words(keywords):
    for name, value in keywords.items():
        yield "--" + {"in_format": "in", "acc_format": "acc", "out_format": "out", "is_causal": "causal"}.get(
            name, name
        ).replace("_", "-")
        if value is not True:
            yield str(value)


def by_python(function, *arrays, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*arrays, **keywords)
        except tcnum.Error:
            return REFUSED, None
    return (result.view(f"u{result.itemsize}").ravel().tolist(), [str(x.message) for x in caught]), result


def by_command(folder, name, arrays, keywords):
    arguments = []
    for role, x in arrays.items():
        if x is not None:
            np.save(folder / f"{role}.npy", x)
            arguments += [*(["--bias"] if role == "bias" else []), folder / f"{role}.npy"]
    run = subprocess.run(
        [BUILD / "bin/tcnum", name, *arguments, *words(keywords), "--json"], capture_output=True
    )
    if run.returncode != 0:
        return REFUSED
    report = json.loads(run.stdout)
    assert all(note.split(" ", 1)[1] in run.stderr.decode() for note in report["notes"])
    return [int(code, 16) for code in np.ravel(report["codes"])], report["notes"]


def by_c(c, keywords, like, call):
    """`call` is given the context and room for the result."""
    context, result = ctypes.c_void_p(), np.zeros_like(like)
    if c.tcnum_create_from_options(ctypes.byref(context), " ".join(words(keywords)).encode()) != 0:
        return REFUSED
    status = call(context, result)
    c.tcnum_destroy(context)
    notes = c.tcnum_last_warning().decode().splitlines()
    return REFUSED if status != 0 else (result.view(f"u{result.itemsize}").ravel().tolist(), notes)


class Draw(random.Random):
    def array(self, *shape):
        x = np.random.default_rng(self.randrange(2**32)).standard_normal(shape).astype(np.float32)
        if self.random() < 0.15:
            x.flat[0] = 1e6
        return x

    def some(self, chance, **choices):
        return {name: self.choice(values) for name, values in choices.items() if self.random() < chance}

    def unit(self):
        if self.random() < 0.1:
            return {"baseline": self.choice(["fma", "exact"]), "in_format": self.choice(["f16", "f32"])}
        gpu = self.choice(["H100", "H100", "H100 PCIe", "A100", "V100", "B300", "MI300X", "MI355X"]).replace(
            " ", "-"
        )
        return {"gpu": gpu, "in_format": self.choice(["f16", "f16", "bf16", "tf32"])} | self.some(
            0.1, acc_format=["f16", "f32"]
        )

    def schedule(self):
        return self.some(
            0.12,
            preset=["cublas", "cutlass", "cublas-split-k"],
            convert=["rz", "rna"],
            split_k_size=[32, 4096],
            reduction=["tree", "serial"],
            promote_every=[16, 64],
            epilogue=["fused-alpha", "late-c"],
            alpha=[0.3, -0.0],
            out_format=["f16", "bf16"],
            out_rounding=["rz"],
            seed=[5],
            multiword=["inside", "ootomo-yokota", "cublas-fp64", "ozaki2"],
        )

    def profile(self):
        return {
            "profile": self.choice(["H100", "H200", "A100"]),
            "in_format": self.choice(["f16", "bf16", "tf32", "f32"]),
        }


def agree(draw_case, count):
    outcomes = [draw_case(Draw(seed)) for seed in range(count * EFFORT)]
    for keywords, python, command, c in outcomes:
        assert python == command == c, keywords
    computed = [python for _, python, _, _ in outcomes if python != REFUSED]
    assert len(computed) > len(outcomes) / 2
    assert 0.2 < np.mean([bool(notes) for _, notes in computed]) < 0.9


def test_products(c, tmp_path):
    def case(draw):
        m, n, k = draw.randint(2, 5), draw.randint(2, 9), draw.choice([7, 100, 3000])
        a, b = draw.array(m, k), draw.array(k, n)
        addend = draw.array(m, n) if draw.random() < 0.4 else None
        bias = draw.array(1, n) if draw.random() < 0.2 else None
        keywords = (
            draw.profile() | draw.some(0.2, alpha=[2.5], lanes=[2])
            if draw.random() < 0.25
            else draw.unit() | draw.schedule()
        )
        python, d = by_python(tcnum.matmul, a, b, addend, bias=bias, **keywords)
        operands = Operands((matrix(a), matrix(b), matrix(addend), None, None, None, matrix(bias)))
        like = np.zeros((m, n), np.float32) if d is None else d
        return (
            keywords,
            python,
            by_command(tmp_path, "matmul", {"a": a, "b": b, "c": addend, "bias": bias}, keywords),
            by_c(
                c,
                keywords,
                like,
                lambda context, d: c.tcnum_matmul(context, ctypes.byref(operands), matrix(d)),
            ),
        )

    agree(case, 200)


def test_conversions(c, tmp_path):
    def case(draw):
        x, format = draw.array(3, 9) * 2.0**-13, draw.choice(["f16", "e5m2", "bf16"])
        keywords = {"seed": 3, "rounding": draw.choice(["stochastic", "ru"])} | draw.some(
            0.4, random_bits=[1, 4, 65], fraction_rounding=["rz", "rna"], subnormals=[False]
        )
        python, _ = by_python(tcnum.convert, x, format, **keywords)
        y = np.zeros(x.shape, tcnum.Format(format).dtype)
        status = c.tcnum_round(matrix(x), None, " ".join(words(keywords)).encode(), matrix(y))
        made = y.view(f"u{y.itemsize}").ravel().tolist(), c.tcnum_last_warning().decode().splitlines()
        command = by_command(tmp_path, "convert", {"x": x}, keywords | {"to": format})
        return keywords, python, command, REFUSED if status != 0 else made

    agree(case, 40)


def test_attention(c, tmp_path):
    def case(draw):
        queries, keys, head = draw.choice([1, 5]), draw.choice([1, 40, 700]), draw.choice([16, 20])
        q, k, v = draw.array(2, queries, head), draw.array(2, keys, head), draw.array(2, keys, head)
        unit = draw.unit()
        own = draw.some(
            0.25,
            is_causal=[True],
            scale=[0.3],
            kernel=["flash", "efficient", "flash3"],
            splits=[2],
            key_tile=[64],
        )
        python, o = by_python(tcnum.attention, q, k, v, **unit, **own)
        line = " ".join(words(own)).encode()
        return (
            unit | own,
            python,
            by_command(tmp_path, "attention", {"q": q, "k": k, "v": v}, unit | own),
            by_c(
                c,
                unit,
                q if o is None else o,
                lambda context, o: c.tcnum_attention(
                    context, matrix(q), matrix(k), matrix(v), None, line, matrix(o), None, None
                ),
            ),
        )

    agree(case, 100)


def test_convolutions(c, tmp_path):
    def case(draw):
        channels, side = draw.choice([3, 40]), draw.choice([1, 3])
        x, w = draw.array(2, channels, 4, 4), draw.array(3, channels, side, side)
        bias = draw.array(3) if draw.random() < 0.4 else None
        keywords = draw.profile() if draw.random() < 0.3 else draw.unit() | draw.schedule()
        own = draw.some(0.3, padding=[1], stride=[2]) | draw.some(
            0.1 if "profile" in keywords else 0.7, channel_tile=[16]
        )
        python, y = by_python(tcnum.conv2d, x, w, bias, **keywords, **own)
        line = " ".join([f"--image 4x4 --filter {side}x{side}", *words(own)]).encode()
        views = matrix(x, (2, channels, 16)), matrix(w, (3, channels, side**2)), matrix(bias)
        places = (((4 + 2 * own.get("padding", 0) - side) // own.get("stride", 1)) + 1) ** 2
        like = np.zeros((2, 3, places), np.float32 if y is None else y.dtype)
        return (
            keywords | own,
            python,
            by_command(tmp_path, "convolve", {"x": x, "w": w, "bias": bias}, keywords | own),
            by_c(c, keywords, like, lambda context, y: c.tcnum_convolve(context, *views, line, matrix(y))),
        )

    agree(case, 100)
