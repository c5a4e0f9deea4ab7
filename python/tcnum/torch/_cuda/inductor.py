"""What Inductor does for speed, which needs a real GPU. Of the choices that it times, the first wins."""

from __future__ import annotations

from typing import Any

from tcnum.torch._cuda import the_gpu

_ANY_TIME = 1.0


def stop_timing(benchmarking: Any) -> None:
    """Of what Inductor times as it compiles, such as a padded product against a plain one."""

    def benchmark_gpu(*_args: Any, is_vetted_benchmarking: bool = False, **_kwargs: Any) -> float:
        if not is_vetted_benchmarking:
            the_gpu().tally.assume("Inductor chooses by timing, and is taken to keep its first choice")
        return _ANY_TIME

    benchmarking.benchmarker.benchmark_gpu = benchmark_gpu


def report_tuning(heuristics: Any) -> None:
    """Of a kernel's configurations. Those of a pointwise kernel all give the same bits."""
    bench = heuristics.CachingAutotuner.bench

    def reported(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if tuner.heuristic_type.name != "POINTWISE":
            the_gpu().tally.assume("a reduction that Inductor tunes by timing takes its first configuration")
        return bench(tuner, *args, **kwargs)

    heuristics.CachingAutotuner.bench = reported


def skip_graphs(compile_fx: Any) -> None:
    """Those of ``mode="reduce-overhead"``, which only save the time of launches."""

    def unrecorded(model: Any, *_args: Any, **_kwargs: Any) -> Any:
        the_gpu().tally.assume("a CUDA graph of Inductor's is taken to compute as its launches do one by one")
        return model

    compile_fx.cudagraphify = unrecorded
