import io
import subprocess
import sys

import numpy as np
import pytest

import tcnum

plt = pytest.importorskip("matplotlib.pyplot")
plt.switch_backend("agg")

# A study has notes of its own, but Matplotlib must have nothing to say.
draws_quietly = pytest.mark.filterwarnings("error", "ignore::tcnum.OptionWarning")

SMALL = {"samples": 20, "size": 3, "k": 40, "trials": 3, "length": 3, "panel": 2, "values": [20, 25]}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@draws_quietly
@pytest.mark.parametrize("study", [s for s in tcnum.studies() if s.name != "differ"], ids=lambda s: s.name)
def test_every_study_has_a_picture(study):
    table = tcnum.study(study.name, **{o.name: SMALL[o.name] for o in study.options if o.name in SMALL})
    figure = tcnum.plots.plot(table)
    assert figure.get_suptitle().replace("\n", " ") == table.title
    assert figure.axes[0].has_data()
    figure.savefig(io.BytesIO(), dpi=30)


def test_growth_draws_the_tables_figures():
    table = tcnum.study("growth", gpu=["A100", "H100"], k=[16, 64], size=4)
    normwise, _, *own = tcnum.plots.plot(table).axes
    assert [line.get_label() for line in normwise.lines[:2]] == ["A100 f16", "H100 f16"]
    np.testing.assert_array_equal(normwise.lines[1].get_xdata(), [16, 64])
    np.testing.assert_array_equal(normwise.lines[1].get_ydata(), table["normwise"][2:])
    # A bound shares its panel with its own design's curve alone.
    for axes, rows in zip(own, [slice(0, 2), slice(2, 4)], strict=True):
        expected = [table[name][rows] for name in ("componentwise", "bound", "probabilistic")]
        np.testing.assert_array_equal([line.get_ydata() for line in axes.lines], expected)


def test_multiword_draws_each_scheme_against_k():
    table = tcnum.study("multiword", published=["bf16x9", "ozaki2:6"], k=[16, 64], size=4)
    (axes,) = tcnum.plots.plot(table).axes
    np.testing.assert_array_equal([line.get_ydata() for line in axes.lines], table["normwise"].reshape(3, 2))


@draws_quietly
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("growth", {"gpu": "H100", "in_format": "s8"}),
        ("error", {"in_format": "s8"}),
        ("sweep", {"parameter": "accumulation.rounding", "values": ["rne", "rz"]}),
        ("sweep", {"parameter": "promote_every", "values": [0, 16, 128]}),
        ("multiword", {"scheme": "s8x64", "data": "f16"}),
    ],
)
def test_errors_of_zero_and_named_values_can_be_drawn(name, options):
    figure = tcnum.plots.plot(tcnum.study(name, k=32, size=2, **options))
    figure.savefig(io.BytesIO(), dpi=30)
    assert figure.axes[0].lines


def band_of(collection, x):
    """The least and the largest height of a band at each x."""
    points = collection.get_paths()[0].vertices
    return [[extreme(points[points[:, 0] == each, 1]) for each in x] for extreme in (min, max)]


@draws_quietly
@pytest.mark.parametrize(
    "study", [s for s in tcnum.studies() if s.name not in ("differ", "features")], ids=lambda s: s.name
)
def test_every_study_with_measures_draws_in_the_callers_axes(study):
    table = tcnum.study(study.name, **{o.name: SMALL[o.name] for o in study.options if o.name in SMALL})
    figure, (other, axes) = plt.subplots(2)
    assert tcnum.plots.plot(table, ax=axes) is figure
    assert axes.has_data()
    assert not other.has_data()
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize(
    ("statistics", "ends"),
    [
        (None, lambda t: [t["bias.min"], t["bias.max"]]),
        ("median,min,q1,q3,max", lambda t: [t["bias.q1"], t["bias.q3"]]),
        ("mean,sd", lambda t: [t["bias"] - t["bias.sd"], t["bias"] + t["bias.sd"]]),
    ],
)
def test_a_chosen_measure_is_drawn_in_the_band_of_its_trials(statistics, ends):
    table = tcnum.study("growth", gpu=["A100", "H100"], k=[16, 64], size=4, trials=4, statistics=statistics)
    (axes,) = tcnum.plots.plot(table, x="k", measure="bias").axes
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.lines[1].get_label()) == ("K", "bias", "H100 f16")
    np.testing.assert_array_equal(axes.lines[1].get_ydata(), table["bias"][2:])
    np.testing.assert_array_equal(band_of(axes.collections[1], [16, 64]), np.array(ends(table))[:, 2:])


@pytest.mark.parametrize("x", ["words", "products"])
@pytest.mark.parametrize(
    "schemes",
    [
        {"published": ["ozaki1", "ozaki2"], "words": [3, 4]},
        {"published": "ozaki1:3,ozaki1:4,ozaki2:5,ozaki2:6"},
    ],
)
def test_a_scheme_is_one_line_against_its_words(schemes, x):
    table = tcnum.study("multiword", k=16, size=4, **schemes)
    plain, *lines = tcnum.plots.plot(table, x).axes[0].lines
    assert [line.get_label() for line in (plain, *lines)] == ["fma f32", "ozaki1", "ozaki2"]
    np.testing.assert_array_equal([line.get_xdata() for line in lines], table[x][:4].reshape(2, 2))
    np.testing.assert_array_equal([line.get_ydata() for line in lines], table["normwise"][:4].reshape(2, 2))


def test_a_dynamic_scheme_is_one_line_against_k():
    table = tcnum.study("multiword", published="cublas-fp64", data="f64", k=[1, 64], size=4)
    assert table["words"][0] != table["words"][1]
    line, _ = tcnum.plots.plot(table).axes[0].lines
    assert (line.get_label(), list(line.get_xdata())) == ("H100 s8, cublas-fp64", [1, 64])


def test_the_error_study_gives_a_measure_of_each_design_with_its_spread():
    table = tcnum.study("error", gpu=["A100", "H100"], k=32, size=4, trials=3)
    (axes,) = tcnum.plots.plot(table, measure="max_ulps").axes
    row = list(table["measure"]).index("max_ulps")
    assert axes.lines[0].get_ydata()[1] == table["H100 bf16"][row]
    stroke = axes.collections[0].get_segments()[1]
    assert list(stroke[:, 1]) == [table["H100 bf16.min"][row], table["H100 bf16.max"][row]]


@draws_quietly
def test_a_refinement_that_failed_is_named_and_has_no_steps():
    a = 1e6 * np.random.default_rng(0).normal(size=(8, 8))
    options = {"gpu": "H100", "in_format": "f16", "scaling": ["none", "two-sided"]}
    table = tcnum.study("refinement", a, **options)
    steps = tcnum.plots.plot(table).axes[0]
    np.testing.assert_array_equal(steps.lines[0].get_xdata(), [np.nan, table["steps"][1]])
    assert [text.get_text() for text in steps.texts] == ["overflow"]
    history = tcnum.study("refinement", a, steps=range(4), **options)
    line = tcnum.plots.plot(history).axes[0].lines[1]
    assert line.get_label() == "scaling two-sided"
    np.testing.assert_array_equal(line.get_ydata(), history["forward_error"][4:])


def test_an_unknown_axis_or_measure_is_refused_with_the_choices():
    table = tcnum.study("growth", k=8, size=2, trials=2)
    with pytest.raises(tcnum.Error, match="parameters are design, k"):
        tcnum.plots.plot(table, x="words")
    with pytest.raises(tcnum.Error, match="normwise, componentwise"):
        tcnum.plots.plot(table, measure="design")
    with pytest.raises(tcnum.Error, match="statistics"):
        tcnum.plots.plot(tcnum.study("growth", k=8, size=2, trials=2, statistics="none"))
    assert not plt.get_fignums()


def test_a_study_without_a_picture_says_so():
    with pytest.raises(tcnum.Error, match="no picture"):
        tcnum.plots.plot(tcnum.study("differ"))


def test_matplotlib_is_imported_only_to_plot():
    code = "import sys, tcnum.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
