"""Replays a sample of what a card gave for PyTorch's own samples of operators, and for hostile values."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from helpers import ROOT

torch = pytest.importorskip("torch")
from tools.operators.capture import all_groups  # noqa: E402
from tools.operators.compare import FAULTS, compare, read  # noqa: E402

CAPTURE = ROOT / "data/networks/operators.json.gz"
CAPTURED = read(CAPTURE)
STEPS = read(ROOT / "data/training/steps.json.gz")
OPTIONS = read(ROOT / "data/training/options.json.gz")
# Only `tcnum emulate` draws a GPU's random numbers.
FAMILIES = sorted({name.split("/")[1] for name in STEPS} - {"random"})
HAVE_REPORTS = (
    "batch_norm",
    "cudnn_batch_norm",
    "encoder_layer",
    "group_norm",
    "lookup",
    "order",
    "pooling",
    "scan",
    "vectors",
)


def replay(name, step=1):
    """Each case's outcome, by its label."""
    outcomes = {case.label: outcome for case, outcome in compare(name, CAPTURED[name], step)}
    assert {label: each for label, each in outcomes.items() if each in (*FAULTS, "other operands")} == {}
    return outcomes


@pytest.mark.parametrize("family", ["unary", "binary", "with_number", "along_axes", "on_images", "products"])
def test_hostile_values_give_the_cards_bits_or_a_report(family):
    names = [name for name in all_groups(False) if name in CAPTURED and name.split("/")[1] == family]
    counts = Counter(outcome for name in names for outcome in replay(name, 7).values())
    assert counts["exact"] > counts.total() / 3


@pytest.mark.parametrize(
    "name",
    [
        "hostile/conversions",
        "hostile/unary/round-decimals",
        "hostile/unary/relu",
        "hostile/unary/relu-gradient",
        "hostile/with_number/threshold",
        "hostile/with_number/threshold_backward",
        "layers/scales/flash_attention",
        "layers/scales/efficient_attention",
    ],
)
def test_these_have_every_bit_of_the_cards(name):
    assert set(replay(name).values()) <= {"exact", "both raise", "as on a CPU"}


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("hostile/unary/sqrt", ["torch.float64 usual", "torch.float64 edges"]),
        ("hostile/factories", ["arange (8192,) torch.bfloat16"]),
        ("layers/attention/deterministic", ["torch.float16 plain"]),
        ("layers/attention/flash-first", ["torch.float16 plain"]),
        (
            "layers/attention/usual",
            ["torch.float16 mask (4, 24, 136)", "torch.float16 mask with a gradient", "torch.bfloat16 plain"],
        ),
        ("layers/attention/cudnn_attention", ["torch.float16 gradient"]),
        ("layers/autocast", [f"{x} torch.bfloat16" for x in ("layer_norm", "softmax", "sum", "functions")]),
    ],
)
def test_these_calls_are_exact_with_no_report(name, labels):
    outcomes = replay(name)
    assert [outcomes[label] for label in labels] == ["exact"] * len(labels)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_step_gives_the_cards_bits(family):
    counts = Counter()
    for name in (each for each in STEPS if each.split("/")[1] == family):
        outcomes = compare(name, STEPS[name], 7 if family == "reduction" else 1)
        assert [case.label for case, outcome in outcomes if outcome in (*FAULTS, "other operands")] == []
        counts.update(outcome for _, outcome in outcomes)
    assert counts["exact"] > 0
    assert counts["reported"] < counts.total() * (0.7 if family in HAVE_REPORTS else 0.001)


@pytest.mark.parametrize("name", [name for name in OPTIONS if "float32" in name or name.endswith("/1")])
def test_each_branch_of_a_kernel_fuses_its_own_products(name):
    assert [case.label for case, outcome in compare(name, OPTIONS[name]) if outcome != "exact"] == []


def test_recurrent_layers_are_reported():
    outcomes = replay("layers/recurrent")
    assert {outcome for label, outcome in outcomes.items() if "rnn" not in label or "cell" not in label} == {
        "reported"
    }


def test_the_table_of_autocast_is_that_of_pytorchs_header():
    from tcnum.torch._autocast import POLICIES, listed

    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
    macros = {
        "LOWER_PRECISION_FP": "narrow",
        "FP32": "f32",
        "FP32_SET_OPT_DTYPE": "f32 result",
        "PROMOTE": "widest",
    }
    for macro, policy in macros.items():
        body = header.partition(f"#define AT_FORALL_{macro}(_)")[2].partition("\n\n")[0]
        assert {POLICIES.get(name) for name in re.findall(r"_\((\w+)", body)} == {policy}
    assert {func.overloadpacket.__name__ for func in listed("AutocastCUDA")} <= POLICIES.keys()


def test_pytorchs_own_samples_give_the_cards_bits_or_a_report():
    pytest.importorskip("expecttest")
    # Importing them changes PyTorch's settings, and so they get a process of their own.
    command = [sys.executable, "-m", "tools.operators.compare", CAPTURE, "--only", "^op_db", "--every", "17"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = {line.partition(": ")[2]: int(line.split()[0]) for line in done.stdout.splitlines()}
    assert counts["exact"] > 500
    assert counts.get("other operands", 0) < sum(counts.values()) / 20
