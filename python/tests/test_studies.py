"""Trials, and sweeps over a scheme's words."""

import numpy as np
import pytest

import tcnum

SMALL = {"samples": 20, "size": 3, "k": 40, "length": 3, "panel": 2, "values": [20, 25], "condition": 10}
REPEATED = [each for each in tcnum.studies() if "statistics" in [option.name for option in each.options]]
A, B = np.random.default_rng(0).normal(size=(2, 6, 6))


def small(study, **options):
    return tcnum.study(
        study.name, **{o.name: SMALL[o.name] for o in study.options if o.name in SMALL}, **options
    )


def test_every_study_with_a_seed_has_trials():
    for study in tcnum.studies():
        names = [option.name for option in study.options]
        assert ("seed" in names) == ("trials" in names)


@pytest.mark.parametrize("study", [s for s in REPEATED if s.name != "faults"], ids=lambda s: s.name)
def test_each_trial_is_the_study_with_the_next_seed(study):
    table = small(study, seed=7, trials=3, statistics="none")
    for trial in range(3):
        alone = small(study, seed=7 + trial)
        for name in alone:
            np.testing.assert_array_equal(table[name][table["trial"] == trial], alone[name])


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("study", REPEATED, ids=lambda s: s.name)
def test_the_trials_have_the_same_cases_and_numpys_median_and_extremes(study):
    table, each = small(study, trials=4), small(study, trials=4, statistics="none")
    assert table.title.endswith("; median, min, max of 4 trials")
    # The place of the worst error has no median.
    kept = ~np.char.startswith(each["measure"], "worst_") if study.name == "error" else slice(None)
    for name in list(each)[1:]:
        trials = each[name][kept].reshape(4, -1)
        if name in table.parameters:
            assert (trials == table[name]).all()
        elif name != "outcome":
            for ending, statistic in [("", np.nanmedian), (".min", np.nanmin), (".max", np.nanmax)]:
                np.testing.assert_array_equal(table[name + ending], statistic(trials, axis=0))


def test_the_other_statistics_are_numpys():
    options = {"gpu": "H100", "k": 64, "size": 4, "trials": 5}
    errors = np.sort(tcnum.study("growth", statistics="none", **options)["normwise"])
    table = tcnum.study("growth", statistics=["mean", "sd", "q1", "q3"], **options)
    assert table["normwise"] == errors.mean()
    assert [table["normwise.q1"], table["normwise.q3"]] == list(np.quantile(errors, [0.25, 0.75]))
    assert np.float32(table["normwise.sd"]) == np.float32(errors.std(ddof=1))


def test_trials_on_given_operands_vary_only_with_stochastic_rounding():
    options = {"gpu": "H100", "in_format": "bf16", "values": 25, "against": "given", "trials": 3}
    assert tcnum.study("sweep", A, B, **options).title.endswith("3 identical trials")
    table = tcnum.study("sweep", A, B, convert="stochastic", **options)
    assert table["normwise.min"] < table["normwise"] < table["normwise.max"]


@pytest.mark.parametrize(("scheme", "format"), [("ozaki1", None), ("ozaki2", None), ("outside", "bf16")])
def test_a_sweep_over_words_measures_what_matmul_gives(scheme, format):
    words = [2, 3, 5]
    design = {"gpu": "H100", "multiword": scheme, "in_format": format}
    expected = [tcnum.measure_errors(tcnum.matmul(A, B, words=n, **design), A, B).normwise for n in words]
    assert len(set(expected)) > 1
    sweep = tcnum.study("sweep", A, B, parameter="words", values=words, against="given", **design)
    assert list(sweep["normwise"]) == expected
    named = {"scheme": format, "accumulate": scheme} if format else {"published": scheme}
    table = tcnum.study("multiword", A, B, words=words, **named)
    assert list(table["words"][:-1]) == words
    assert list(table["normwise"][:-1]) == expected


def test_a_scheme_with_its_own_words_stays_as_it_is():
    table = tcnum.study("multiword", A, B, published=["bf16x9", "ozaki2:9", "ozaki1"], words=[4, 5])
    assert list(table["words"]) == [3, 9, 4, 5, 1]
    table = tcnum.study("multiword", A, B, published=["cublas-fp64", "ozaki2"], words=[4, 5])
    assert list(table["words"]) == [tcnum.needed_mantissa_bits(A, B) // 8 + 1, 4, 5, 1]


def test_a_table_has_the_notes_on_each_cases_operands_once():
    data = {"distribution": "uniform", "range": [0, 0.1], "k": [1, 1024], "size": 4, "trials": 3}
    with pytest.warns(tcnum.OptionWarning) as caught:
        table = tcnum.study("multiword", published="ozaki2", data="f64", **data)
    assert [str(each.message) for each in caught] == table.notes
    assert table.notes[0].startswith("ozaki2 follows the steps")
    (note,) = (note for note in table.notes if "K = 1024" in note)
    assert note.startswith("H100 s8, ozaki2, K = 1024: 16 sums are too large")


@pytest.mark.parametrize("name", ["error", "sweep", "faults"])
def test_a_study_notes_operands_that_overflow(name):
    options = {"sweep": {"values": 25}, "faults": {"samples": 4}}.get(name, {})
    with pytest.warns(
        tcnum.OptionWarning, match="H100 f16.*: 2 of the 36 values of A are beyond the largest"
    ):
        tcnum.study(name, A + np.diag([1e6, 1e6, 0, 0, 0, 0]), B, gpu="H100", in_format="f16", **options)


@pytest.mark.filterwarnings("ignore:.*cuBLAS multiplies in FP64")
def test_words_that_differ_among_trials_are_a_measure():
    options = {"published": "cublas-fp64", "data": "f64", "k": 64, "size": 2, "spread": 1, "trials": 8}
    table, each = tcnum.study("multiword", **options), tcnum.study("multiword", statistics="none", **options)
    assert "products" not in table.parameters
    costs = each["products"][::2]
    assert table["products.min"][0] == costs.min() < costs.max() == table["products.max"][0]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("growth", {"trials": 0}, "option trials"),
        ("growth", {"trials": 10001}, "limit is 10000"),
        ("growth", {"statistics": "mean"}, "more trials"),
        ("growth", {"trials": 2, "statistics": ["min", "min"]}, "once"),
        ("growth", {"trials": 2, "statistics": ["min", "none"]}, "none alone"),
        ("sweep", {"parameter": "words", "values": [2, 3]}, "no multiword scheme"),
        ("sweep", {"parameter": "words", "values": [2, 3], "multiword": "bf16x9"}, "bf16x9"),
        ("multiword", {"published": "bf16x9", "words": [2, 3]}, "left open"),
        ("multiword", {"published": "cublas-fp64:7"}, "words of cublas-fp64 cannot be chosen"),
        ("multiword", {"published": "ozaki2", "words": [2, 65]}, "65"),
    ],
)
def test_an_option_that_cannot_work_is_refused(name, options, message):
    with pytest.raises(tcnum.Error, match=message):
        tcnum.study(name, **options)
