import io
import subprocess
import sys

import numpy as np
import pytest

import tcnum

plt = pytest.importorskip("matplotlib.pyplot")
plt.switch_backend("agg")

SMALL = {"samples": 20, "size": 3, "k": 40, "trials": 100, "length": 3, "panel": 2, "values": [20, 25]}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("study", [s for s in tcnum.studies() if s.name != "differ"], ids=lambda s: s.name)
def test_every_study_has_a_picture(study):
    table = tcnum.study(study.name, **{o.name: SMALL[o.name] for o in study.options if o.name in SMALL})
    figure = tcnum.plots.plot(table)
    assert figure.get_suptitle() == table.title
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


@pytest.mark.filterwarnings("error")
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


def test_a_study_without_a_picture_says_so():
    with pytest.raises(tcnum.Error, match="no picture"):
        tcnum.plots.plot(tcnum.study("differ"))


def test_matplotlib_is_imported_only_to_plot():
    code = "import sys, tcnum.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
