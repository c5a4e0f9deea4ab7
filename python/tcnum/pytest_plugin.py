"""Gives pytest the option ``--tcnum-gpu NAME``, under which every Triton kernel of a suite is emulated."""

from __future__ import annotations

import argparse
import dataclasses
import warnings
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import pytest

import tcnum
from tcnum._base.coverage import AssumptionWarning, Coverage

_TOTAL = pytest.StashKey[Coverage]()


def _configuration(word: str) -> int | str:
    try:
        return word if word == "all" else int(word)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{word!r} is neither an index nor 'all'") from None


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tcnum")
    group.addoption("--tcnum-gpu", metavar="NAME", help="run Triton kernels on the CPU, with this GPU's bits")
    group.addoption(
        "--tcnum-strict",
        action="store_true",
        default=None,
        help="with it, fail on an operation that may differ",
    )
    group.addoption(
        "--tcnum-config",
        metavar="INDEX|all",
        type=_configuration,
        help="with it, the configuration that autotuned kernels take",
    )
    group.addoption(
        "--tcnum-bounds", choices=["view", "storage"], help="with it, where in a tensor a kernel may store"
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("tcnum_gpu") is not None:
        config.stash[_TOTAL] = Coverage()
        return
    for name in ("strict", "config", "bounds"):
        if config.getoption(f"tcnum_{name}") is not None:
            raise pytest.UsageError(f"--tcnum-{name} needs --tcnum-gpu")


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """A module of tests may ask Triton for its target as it is imported."""
    return (yield from _emulated(session.config))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    return (yield from _emulated(item.config))


def pytest_sessionfinish(session: pytest.Session) -> None:
    """A worker of pytest-xdist sends its coverage to the process that prints it."""
    if _TOTAL in session.config.stash and hasattr(session.config, "workeroutput"):
        session.config.workeroutput["tcnum"] = _as_dicts(session.config.stash[_TOTAL])


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    if "tcnum" in getattr(node, "workeroutput", {}):
        _add(node.config.stash[_TOTAL], node.workeroutput["tcnum"])


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _TOTAL in config.stash:
        terminalreporter.section(f"Triton kernels as {config.getoption('tcnum_gpu')}")
        terminalreporter.line(str(config.stash[_TOTAL]))


def _as_dicts(coverage: Coverage) -> dict[str, dict[str, Any]]:
    return {field.name: dict(getattr(coverage, field.name)) for field in dataclasses.fields(coverage)}


def _add(total: Coverage, more: dict[str, dict[str, Any]]) -> None:
    for name, entries in more.items():
        getattr(total, name).update(entries)


def _emulated(config: pytest.Config) -> Generator[None, object, object]:
    if _TOTAL not in config.stash:
        return (yield)
    gpu, strict, choice, bounds = (
        config.getoption(f"tcnum_{name}") for name in ("gpu", "strict", "config", "bounds")
    )
    block = ExitStack()
    try:
        coverage = block.enter_context(
            tcnum.triton.emulate(gpu, strict=bool(strict), config=choice, bounds=bounds or "view")
        )
    except (tcnum.Error, ImportError) as error:
        raise pytest.UsageError(f"--tcnum-gpu: {error}") from None
    try:
        return (yield)
    finally:
        _add(config.stash[_TOTAL], _as_dicts(coverage))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AssumptionWarning)  # The summary says it once.
            block.close()
