"""Choosing an autotuned kernel's configuration, which only a GPU could do by timing them."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from tcnum._base.arguments import warn
from tcnum._core import Error
from tcnum.triton._driver import Driver
from tcnum.triton._launch import Trial

_UNFIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)  # Triton's tuner passes over these too.


def _tuned_names(tuner: Any) -> set[str]:
    return {name for each in tuner.configs for name in each.all_kwargs()} if len(tuner.configs) > 1 else set()


def _candidates(tuner: Any, choice: Any, kwargs: dict[str, Any]) -> list[Any]:
    configs, name = list(tuner.configs), tuner.base_fn.__name__
    if len(configs) == 1:
        return configs
    if isinstance(choice, int):
        if not -len(configs) <= choice < len(configs):
            raise Error(f"config is {choice}, but {name} has {len(configs)} configurations")
        return [configs[choice]]
    if isinstance(choice, Mapping):
        # A value that this kernel does not tune is meant for another.
        wanted = {key: x for key, x in choice.items() if key in _tuned_names(tuner)}
        configs = [x for x in configs if all(x.all_kwargs().get(key) == wanted[key] for key in wanted)]
        if not configs:
            raise Error(f"no configuration of {name} has {wanted}")
        if len(configs) == 1:
            return configs
    with mock.patch.object(tuner, "configs", configs):
        return list(tuner.prune_configs(kwargs))


def _first_that_fits(configs: list[Any], run: Callable[[Any], Any]) -> Any:
    for config in configs[:-1]:
        with contextlib.suppress(*_UNFIT):
            return run(config)
    return run(configs[-1])


def _run_all(configs: list[Any], run: Callable[[Any], Any], driver: Driver) -> tuple[Any, int]:
    """The first that fits leaves its results. Also gives how many different results there are."""
    digests: dict[int, bytes] = {}
    for n, config in enumerate(configs):
        trial = Trial()
        with (
            mock.patch.object(driver, "trial", trial),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.suppress(*_UNFIT),
        ):
            try:
                run(config)
            except Error as error:
                error.args = (f"{error}; the configuration was {config}", *error.args[1:])
                raise
            digests[n] = trial.digest.digest()
    return run(configs[min(digests, default=0)]), len(set(digests.values()))


@contextlib.contextmanager
def choosing(choice: Any, driver: Driver) -> Iterator[None]:
    """Nothing is left in a tuner's cache."""
    if isinstance(choice, triton.Config):
        choice = choice.all_kwargs()
    if isinstance(choice, bool) or not (isinstance(choice, int | Mapping | None) or choice == "all"):
        raise Error(f'config is {choice!r}; it must be an index, a dict of values or "all"')
    unused = set(choice) if isinstance(choice, Mapping) else set()

    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        unused.difference_update(_tuned_names(tuner))
        named = tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        try:
            configs = _candidates(tuner, choice, kwargs)
        finally:
            tuner.nargs = None

        def run_one(config: Any) -> Any:
            tuner.best_config = config
            if config.pre_hook is not None:
                config.pre_hook({**named, **kwargs, **config.all_kwargs()})
            return tuner.fn.run(*args, **kwargs, **config.all_kwargs())

        name = tuner.base_fn.__name__
        if len(configs) == 1:
            return run_one(configs[0])
        if choice != "all":
            driver.tally.order(name, "assumed", "an autotuned kernel takes its first configuration that fits")
            return _first_that_fits(configs, run_one)
        kernel, results = _run_all(configs, run_one, driver)
        if results > 1:
            why = f"the configurations of {name} give {results} different results, and it takes the first"
            driver.tally.order(name, "assumed", why)
        return kernel

    with mock.patch.object(triton.runtime.Autotuner, "run", run):
        yield
    if unused:
        names = ", ".join(sorted(map(str, unused)))
        warn(f"config has no effect on {names}, which no kernel of the block tunes")
