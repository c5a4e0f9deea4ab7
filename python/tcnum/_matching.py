"""From probes of a call to its order, in the words of a profile."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from tcnum import _core
from tcnum._checking import identify
from tcnum._core import Error
from tcnum._probing import SIDE, Probe, word_type
from tcnum._profiles import Prediction, adopt_prediction
from tcnum._schedules import Schedule
from tcnum._torch_calls import Call
from tcnum._units import Instruction


def same_bits(x: Tensor, y: Tensor) -> bool:
    words = word_type(x)
    return bool(x.dtype == y.dtype and torch.equal(x.view(words), y.view(words)))


@dataclasses.dataclass
class Matcher:
    """
    Attributes:
        call: As it was probed. Only its scales and the role of its addend are read.
        known: Orders to try before a search.
    """

    profile: _core.Profile
    described: _core.LibraryCall
    call: Call
    known: Sequence[str]

    def find_order(self, probes: Sequence[Probe]) -> str | None:
        """One that gives every output of every probe, if there is any."""
        shapes = [None if x.others is None else [part.rectangles for part in x.others] for x in probes]
        if (
            shapes[0] is None
            or shapes.count(shapes[0]) < len(shapes)
            or (shapes[0] and self.call.a_scale is not None)
        ):
            return None
        corners = [[x.d, *(part.d for part in x.others or ())] for x in probes]
        found = [self._match(list(zip(probes, each, strict=True))) for each in zip(*corners, strict=True)]
        orders = [order for order in found if order is not None]
        if len(orders) < len(found) or any(order.unit.fields != orders[0].unit.fields for order in orders):
            return None
        texts = [self._words(orders[0], with_unit=True)]
        for order, rectangles in zip(orders[1:], shapes[0], strict=True):
            texts += [
                "--rows {}:{} --columns {}:{} ".format(*each) + self._words(order) for each in rectangles
            ]
        return "; ".join(text.strip() for text in texts)

    def gives(self, order: Prediction, probe: Probe, d: Tensor) -> bool:
        a, b, c, options = self._operands(probe, d)
        return same_bits(dataclasses.replace(order, regions=()).matmul(a, b, c, **options), d)

    def _follow(self, text: str) -> Prediction:
        return adopt_prediction(self.profile.follow(text, self.described))

    def _operands(self, probe: Probe, d: Tensor) -> tuple[Tensor, Tensor, Tensor | None, dict[str, Any]]:
        (m, n), call = d.shape, self.call
        options = {} if call.bias is None else {"bias": probe.addend[:, :n]}
        if call.a_scale is not None and call.b_scale is not None:
            a_scale, b_scale = torch.atleast_2d(call.a_scale.cpu(), call.b_scale.cpu())
            a_lines, b_lines = (
                1 if layout in ("tensor", "128x128") else SIDE for layout in call.scale_layouts
            )
            options |= {"a_scale": a_scale[: min(m, a_lines)], "b_scale": b_scale[:, : min(n, b_lines)]}
        return probe.a[:m], probe.b[:, :n], None if call.c is None else probe.addend[:, :n], options

    def _match(self, results: list[tuple[Probe, Tensor]]) -> Prediction | None:
        return next((x for x in self._candidates(*results[0]) if self._gives_all(x, results)), None)

    def _gives_all(self, order: Prediction, results: list[tuple[Probe, Tensor]]) -> bool:
        try:
            return all(self.gives(order, *each) for each in results)
        except Error:
            return False  # It cuts through a block of the scales.

    def _candidates(self, probe: Probe, d: Tensor) -> Iterator[Prediction]:
        yield adopt_prediction(self.profile.predict(self.described))
        yield (unsplit := self._follow(""))
        for text in self.known:
            with contextlib.suppress(Error):  # It names an instruction of another format or GPU.
                yield self._follow(text)
        a, b, c, options = self._operands(probe, d)
        # A library may give tf32 calls to the ordinary cores, and may convert their operands in any way.
        is_tf32 = unsplit.unit.a_format.name == "tf32"
        options["schedule"] = unsplit.schedule.replace(promote_every=0, epilogue="fused-alpha")
        formats = [(unsplit.unit.a_format, unsplit.unit.b_format), *["f32"] * is_tf32]
        for in_format in formats:
            options["convert"] = None if in_format != "f32" and is_tf32 else unsplit.schedule.convert
            for match in identify(
                d, a, b, c, gpu=self.profile.provenance()[0], in_format=in_format, **options
            ).matches:
                words = dict(zip(match.options, match.options[1:], strict=False))
                unit = (
                    "--baseline fma" if "--baseline" in words else f"--instruction {words['--instruction']}"
                )
                # Through its text, so that what is checked is what the profile will give.
                with contextlib.suppress(Error):
                    yield self._follow(f"{unit} {self._changes(match.schedule, self._follow(unit).schedule)}")

    def _words(self, order: Prediction, with_unit: bool = False) -> str:
        unit = ""
        if order.unit != self._follow("").unit:
            unit = (
                f"--instruction {order.unit.name}"
                if isinstance(order.unit, Instruction)
                else "--baseline fma"
            )
        return f"{unit * with_unit} {self._changes(order.schedule, self._follow(unit).schedule)}".strip()

    def _changes(self, schedule: Schedule, base: Schedule) -> str:
        """The options that make `base` into `schedule`. With C, the base's epilogue depends on the others."""
        usual = base._native.fields() | ({} if self.call.c is None else {"epilogue": None})
        changed = {name: value for name, value in schedule._native.fields().items() if value != usual[name]}
        return " ".join(
            f"--{name.replace('_', '-')}" + f" {'none' if value is None else value}" * (value is not True)
            for name, value in changed.items()
        )
