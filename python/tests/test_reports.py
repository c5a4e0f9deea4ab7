"""check, identify, explain, fit, the laboratory, and how their results show."""

import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from helpers import BF16, assert_same_bits, differ, normal

import tcnum
from tcnum.testing import assert_matches

A, B = normal(16, 256, dtype=BF16), normal(256, 12, dtype=BF16)
CHAIN = tcnum.matmul(A, B, gpu="H100")
SPLIT = tcnum.matmul(A, B, gpu="H100", split_k_size=64)


def spoiled(d, at):
    d = d.copy()
    d[at] += 1
    return d


def test_check_gives_each_verdict():
    verdicts = [tcnum.check(d, A, B, gpu="H100").verdict for d in (CHAIN, SPLIT, spoiled(CHAIN, (3, 4)))]
    assert verdicts == ["exact", "rounding", "wrong"]
    assert tcnum.check(CHAIN.astype(BF16), A, B, gpu="H100").verdict == "exact"
    assert tcnum.check(SPLIT, A, B, gpu="H100", sample=10).checked == 10


def test_check_points_at_the_worst_element_in_the_callers_shape():
    a = A.reshape(2, 2, 4, 256)
    actual = spoiled(CHAIN.reshape(2, 2, 4, 12), (1, 0, 2, 5))
    result = tcnum.check(actual, a, B, gpu="H100")
    assert (result.wrong, result.worst.at, result.worst.actual) == (1, (1, 0, 2, 5), actual[1, 0, 2, 5])
    assert result.to_dict()["verdict"] == "wrong"
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(tcnum.Error, match=r"\(16, 12\)"):
        tcnum.check(CHAIN, a, B, gpu="H100")


def test_identify_finds_the_order_and_every_match_reproduces_the_result():
    found = tcnum.identify(SPLIT, A, B, gpu=["A100", "H100"])
    assert found.matches
    for match in found.matches:
        assert_same_bits(tcnum.matmul(A, B, unit=match.unit, schedule=match.schedule), SPLIT)
        assert all(name.startswith("Hopper") for name in match.instructions)


def test_assert_matches_passes_what_it_allows():
    assert_matches(CHAIN, A, B, gpu="H100")
    assert_matches(SPLIT, A, B, gpu="H100", allow="rounding")
    with pytest.raises(tcnum.Error, match="allow"):
        assert_matches(SPLIT, A, B, gpu="H100", allow="wrong")


def test_a_failure_gives_the_verdict_the_worst_element_and_the_orders_that_match():
    with pytest.raises(AssertionError) as failure:
        assert_matches(SPLIT, A, B, gpu="H100")
    row, column = tcnum.check(SPLIT, A, B, gpu="H100").worst.at
    for part in ("'rounding'", f"actual[{row}, {column}]", "would have matched", "--split-k-size 64"):
        assert part in str(failure.value)


def test_a_failure_names_another_gpu_that_matches():
    with pytest.raises(AssertionError, match=r"(?s)would have matched.*Ampere"):
        assert_matches(tcnum.matmul(A, B, gpu="A100"), A, B, gpu="H100")


def test_a_wrong_result_fails_even_if_rounding_is_allowed():
    with pytest.raises(AssertionError, match=r"(?s)'wrong'.*no order matches"):
        assert_matches(spoiled(CHAIN, (3, 4)), A, B, gpu="H100", allow="rounding")


def exact_dot(a, b):
    return sum(Fraction(float(x)) * Fraction(float(y)) for x, y in zip(a, b, strict=True))


def test_explain_splits_the_error_exactly():
    explanation = tcnum.explain(A, B, at=(3, -1), gpu="H100", split_k_size=64)
    assert explanation.result == SPLIT[3, -1]
    assert explanation.exact == exact_dot(A[3], B[:, -1])
    assert (
        sum(explanation.parts.values())
        == explanation.error
        == Fraction(explanation.result) - explanation.exact
    )
    assert str(tcnum.explain(A, B, at=(3, -1), gpu="H100", split_k_size=64, blocks=[5])) != str(explanation)
    with pytest.raises(tcnum.Error, match="no element"):
        tcnum.explain(A, B, at=(16, 0), gpu="H100")


def test_a_trace_holds_every_product():
    steps = tcnum.trace(A, B[:, 2], at=(7,), gpu="H100")
    assert sum(event.before for event in steps.events if event.step == "product") == exact_dot(A[7], B[:, 2])
    assert (steps.result, steps.code) == (CHAIN[7, 2], CHAIN.view(np.uint32)[7, 2])


def test_the_bounds_hold():
    error = abs(CHAIN - tcnum.exact_product(A, B))
    bound = tcnum.error_bound(256, gpu="H100", in_format="bf16")
    assert error.any()
    assert (error <= tcnum.error_bounds(A, B, gpu="H100")).all()
    assert (error <= bound.relative * (abs(A.astype(float)) @ abs(B.astype(float))) + bound.absolute).all()


def test_errors_are_measured_against_the_exact_product():
    assert tcnum.exact_product(A, B)[2, 3] == float(exact_dot(A[2], B[:, 3]))
    assert tcnum.exact_product(np.uint64([3]), np.uint64([5])) == 15
    assert tcnum.measure_errors(spoiled(CHAIN, (3, 4)), A, B).worst == (3, 4)
    accuracy = tcnum.analyse(A, B, gpu="H100", traces=8)
    assert (accuracy.normwise, accuracy.traced) == (tcnum.measure_errors(CHAIN, A, B).normwise, 8)
    assert max(step.share for step in accuracy.steps.values()) > 0


def test_more_words_give_more_precision():
    a, b = normal(8, 64, dtype=np.float32), normal(64, 8, dtype=np.float32)
    plain, words = (f(a, b, gpu="A100", in_format="tf32") for f in (tcnum.matmul, tcnum.multiword_matmul))
    assert tcnum.measure_errors(words, a, b).normwise < tcnum.measure_errors(plain, a, b).normwise / 100


def test_a_difference_that_is_found_is_real():
    a100, h100 = (tcnum.find_instruction(gpu, "f16") for gpu in ("A100", "H100"))
    found = tcnum.find_difference(a100, tcnum.Design(h100))
    assert_same_bits(tcnum.matmul(found.a, found.b, found.c, unit=a100), found.first)
    assert_same_bits(tcnum.matmul(found.a, found.b, found.c, unit=h100), found.second)
    assert differ(found.first, found.second)
    assert tcnum.find_difference(h100, h100, trials=50) is None
    worst = tcnum.find_worst_case(h100, trials=200)
    assert 0 < abs(worst.error) <= worst.bound


def test_a_study_takes_operands_designs_and_a_schedule():
    own = tcnum.Design(tcnum.find_instruction("H100", "bf16"), tcnum.Schedule(out_format="bf16"), "own")
    table = tcnum.study("error", A, B, gpu="H100", out_format=BF16, designs=[own])
    _, named, designed = table.columns.values()
    np.testing.assert_array_equal(named, designed)
    assert tcnum.measure_errors(CHAIN.astype(BF16), A, B).normwise in table["own"]
    with pytest.raises(tcnum.Error, match="growth"):
        tcnum.study("grwoth")


def test_fit_recovers_a_hidden_unit_from_generated_inputs():
    vectors = tcnum.generate(gpu="H100", in_format="bf16", m=4, n=4)
    hidden = tcnum.find_instruction("A100", "bf16").replace(alignment_bits=21)
    actual = tcnum.matmul(vectors.a, vectors.b, vectors.c, unit=hidden)
    fitted = vectors.fit(actual)
    assert (fitted.unit.fields["summation.alignment_bits"], fitted.unit.block_size) == (21, 8)
    assert tcnum.fit(actual, vectors.a, vectors.b, vectors.c) == fitted
    assert "summation.exponent_floor" in [each.field for each in tcnum.fit(CHAIN, A, B).open]


@pytest.mark.parametrize(
    "unit",
    [
        tcnum.find_instruction("H100", "tf32", sparse=True),
        tcnum.find_instruction("B200", "e2m1", scale_format="ue4m3"),
        tcnum.Unit(a="e6m9", b="e3m2"),
    ],
)
def test_a_vector_file_survives_the_disk(unit, tmp_path):
    tcnum.generate(unit=unit, families=["wide", "bits"], cases=2).save(tmp_path / "v.safetensors")
    file = tcnum.VectorFile.load(tmp_path / "v.safetensors")
    assert (file.unit, file.schedule, file.verify().mismatches) == (unit, tcnum.Schedule(), 0)
    file.d.view(np.uint32)[1, 2, 3] ^= 1
    assert file.verify().first_mismatch == (1, 2, 3)


def test_notebooks_get_html_in_which_no_text_is_raw():
    row = tcnum.find_instruction("H100", "bf16")
    results = [row, row.replace(), tcnum.find_architecture("V100"), tcnum.check(SPLIT, A, B, gpu="H100")]
    results += [f(A, B, at=(0, 0), unit=row) for f in (tcnum.explain, tcnum.trace)]
    assert all(each._repr_html_().startswith(("<p", "<table")) for each in results)

    hostile = "<img src=x>"
    table = tcnum.Table(
        text=hostile, json="{}", study="", title=hostile, columns={hostile: [hostile]}, csv=""
    )
    report = tcnum.Verification(text=hostile, json="{}", outputs=0, mismatches=0, first_mismatch=None)
    assert [each._repr_html_().count("&lt;img") for each in (table, report)] == [3, 1]
    assert "<img" not in table._repr_html_() + report._repr_html_()


def test_the_package_imports_no_optional_dependency():
    code = "import sys, tcnum; print(sorted({'torch', 'jax', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_everything_public_is_documented():
    assert [name for name in tcnum.__all__ if not getattr(tcnum, name).__doc__] == []
