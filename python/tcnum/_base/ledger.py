"""What `tcnum emulate` asks of this process, and the way into its report."""

from __future__ import annotations

import ctypes
import enum
import functools
import os
from collections import Counter
from typing import Any, NoReturn

from tcnum._base.coverage import Coverage, Tally


class Section(enum.IntEnum):
    """As in <tcnum/emulate.hpp>."""

    EMULATED = 0
    NATIVE = 1
    MAY_DIFFER = 2
    REASON = 3
    ORDER = 4
    MANTISSA_BITS = 5
    ASSUMPTION = 6
    FAILURE = 7


def emulated_gpu() -> str | None:
    """None unless the process runs under `tcnum emulate`."""
    return os.environ.get("TCNUM_EMULATE_GPU")


def emulated_profile() -> str | None:
    return os.environ.get("TCNUM_EMULATE_PROFILE")


@functools.cache
def _count_function() -> Any:
    return ctypes.PyDLL(None).tcnum_emulate_count


def count(section: Section, text: str, times: int = 1) -> None:
    _count_function()(section, text.encode(errors="replace"), ctypes.c_uint64(times))


class _Forwarded(Counter[Any]):
    def __init__(self, section: Section) -> None:
        super().__init__()
        self._section = section

    def __setitem__(self, key: Any, value: int) -> None:
        count(self._section, "FP64" if key is None else str(key), value - self[key])
        super().__setitem__(key, value)

    def update(self, other: Any = None, /) -> None:  # type: ignore[override]
        for key, times in Counter(other).items():
            self[key] += times


class LedgerTally(Tally):
    """Each count goes to the command at once, since a process may end without running any more Python."""

    def __init__(self) -> None:
        super().__init__(strict="TCNUM_EMULATE_STRICT" in os.environ)
        self.coverage = Coverage(
            emulated=_Forwarded(Section.EMULATED),
            native=_Forwarded(Section.NATIVE),
            basis=_Forwarded(Section.ORDER),
            assumptions=_Forwarded(Section.ASSUMPTION),
            may_differ=_Forwarded(Section.MAY_DIFFER),
            mantissa_bits=_Forwarded(Section.MANTISSA_BITS),
        )

    def missed(self, name: str, why: str) -> None:
        super().missed(name, why)
        count(Section.REASON, f"{name}, as {why}")

    def _refuse(self, why: str) -> NoReturn:
        count(Section.FAILURE, f"strict is set, but {why}")
        super()._refuse(why)
