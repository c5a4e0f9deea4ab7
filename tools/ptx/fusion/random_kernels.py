"""Seeded kernels that put products and sums among branches, loops, guards and copies."""

from __future__ import annotations

import random
import struct
from typing import NamedTuple


class _Type(NamedTuple):
    name: str
    width: int
    least_capability: int = 75
    lane: str = ""


_TYPES = {
    each.name: each
    for each in [
        _Type("f32", 32),
        _Type("f64", 64),
        _Type("f16", 16),
        _Type("f16x2", 32, lane="f16"),
        _Type("bf16", 16, 90),
        _Type("bf16x2", 32, 90, "bf16"),
        _Type("f32x2", 64, 100, "f32"),
    ]
}
_NUMBERS = (3.0, 0.1, 255.0, -1.7, 0.5, 2.0, 1.0, -1.0)

THREADS = 64
WORDS = 128
"""Of 64 bits, for each thread: its operands, then as many results."""


def _bits(name: str, number: float) -> int:
    kind = _TYPES[name]
    if kind.lane:
        return _bits(kind.lane, number) * (1 + (1 << kind.width // 2))
    if name == "bf16":
        return _bits("f32", number) >> 16
    return int.from_bytes(struct.pack({16: "<e", 32: "<f", 64: "<d"}[kind.width], number), "little")


class _Writer:
    """Writes one kernel. Each thread loads its own operands, and stores whatever nothing else has read."""

    def __init__(self, seed: int, capability: int) -> None:
        self.random = random.Random(seed)
        types = [each for each in _TYPES.values() if each.least_capability <= capability]
        self.type = self.random.choice(types + [_TYPES["f32"]] * len(types))
        self.bits = f"b{self.type.width}"
        self.flushes = self.type.name in ("f32", "f16", "f16x2", "f32x2") and self.random.random() < 0.2
        self.branching = self.random.choice([0, 0.05, 0.15])
        self.lines: list[str] = []
        self.values: list[str] = []
        self.products: list[str] = []
        self.unread: list[str] = []
        self.count = self.loads = self.stores = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def register(self, kind: str) -> str:
        self.count += 1
        return f"%{kind}_{self.count}"

    def compute(self, opcode: str, *sources: object, kind: str = "") -> str:
        result = self.register(kind or self.bits)
        self.lines.append(f"{opcode} {', '.join(map(str, (result, *sources)))};")
        return result

    def load(self, kind: str = "") -> str:
        self.loads += 1
        return self.compute(f"ld.global.{kind or self.bits}", f"[%own+{8 * (self.loads % WORDS)}]", kind=kind)

    def store(self, value: str, guard: str = "") -> None:
        self.stores += 1
        self.lines.append(
            f"{guard}st.global.{self.bits} [%own+{8 * (WORDS + self.stores % WORDS)}], {value};"
        )

    def constant(self) -> str:
        return self.compute(f"mov.{self.bits}", hex(_bits(self.type.name, self.random.choice(_NUMBERS))))

    def operand(self, likes_products: float = 0.0) -> str:
        if self.products and self.chance(likes_products):
            value = self.random.choice(self.products[-4:])
        elif self.values and self.chance(0.4):
            value = self.random.choice(self.values[-6:])
        else:
            return self.load()
        if value in self.unread:
            self.unread.remove(value)
        return value

    def factor(self) -> str:
        if self.type.name == "f32" and self.chance(0.06):
            function = self.random.choice(["ex2", "lg2", "sin", "cos", "sqrt", "rsqrt", "rcp"])
            number = self.compute("mov.f32", f"0f{_bits('f32', self.random.uniform(0.1, 9)):08x}")
            return self.compute(f"{function}.approx{self.modifiers(may_round=False)}", number)
        if self.chance(0.2):
            return self.constant()
        if self.chance(0.1):
            return self.compute(f"ld.param.{self.bits}", "[scale]")
        return self.operand(0.05)

    def keep(self, value: str, is_product: bool = False) -> None:
        (self.products if is_product else self.values).append(value)
        self.unread.append(value)

    def condition(self) -> str:
        if self.chance(0.15):
            return self.compute("mov.pred", self.random.choice([0, -1]), kind="pred")
        if self.chance(0.05):
            small = self.compute("and.b32", self.load("b32"), 127, kind="b32")
            return self.compute("setp.lt.u32", small, self.random.choice([64, 128]), kind="pred")
        return self.compute("setp.gt.s32", self.load("b32"), 0, kind="pred")

    def modifiers(self, may_round: bool = True) -> str:
        rounds = may_round and self.chance(0.05)
        may_flush = self.type.name in ("f32", "f16", "f16x2", "f32x2")
        flushes = may_flush and self.flushes != self.chance(0.03)
        return ".rn" * rounds + ".ftz" * flushes + "." + self.type.name

    def multiply(self) -> None:
        if self.type.name == "f32" and self.chance(0.25):
            opcode = self.random.choice(["div.full", "div.full", "div.approx", "rcp.approx"])
            sources = [self.factor() for _ in range(2 if opcode.startswith("div") else 1)]
            self.keep(self.compute(opcode + self.modifiers(may_round=False), *sources), True)
        else:
            self.keep(
                self.compute("mul" + self.modifiers(), *self.shuffled(self.operand(0.1), self.factor())), True
            )

    def shuffled(self, *values: str) -> list[str]:
        return self.random.sample(values, len(values))

    def add(self) -> None:
        opcode = self.random.choice(["add", "add", "sub"]) + self.modifiers()
        other = self.constant() if self.chance(0.05) else self.operand(0.3)
        sources = self.shuffled(self.operand(0.9), other)
        if self.chance(0.05):
            result = self.load()
            self.lines.append(f"@{self.condition()} {opcode} {result}, {', '.join(sources)};")
            self.keep(result)
        else:
            self.keep(self.compute(opcode, *sources))

    def copy(self) -> None:
        value, way = self.operand(0.8), self.random.choices(range(7), [8, 8, 6, 6, 1, 1, 4])[0]
        if way == 0 and self.type.name != "f32x2":
            value = self.compute("neg" + self.modifiers(may_round=False), value)
        elif way == 1:
            value = self.compute(f"selp.{self.bits}", *self.shuffled(value, self.load()), self.condition())
        elif way == 2 and self.type.width > 16:
            halves = [self.register(f"b{self.type.width // 2}") for _ in range(2)]
            self.lines.append(f"mov.{self.bits} {{{', '.join(halves)}}}, {value};")
            value = self.compute(f"mov.{self.bits}", f"{{{', '.join(halves)}}}")
        elif way == 4:
            self.lines.append(f"st.local.{self.bits} [spill], {value};")
            value = self.compute(f"ld.local.{self.bits}", "[spill]")
        elif way == 5:
            self.lines += [
                "{ .param .b64 given; .param .b64 taken;",
                f"st.param.{self.bits} [given], {value};",
            ]
            self.lines.append(f"call (taken), same{self.type.width}, (given);")
            value = self.compute(f"ld.param.{self.bits}", "[taken]")
            self.lines.append("}")
        elif way == 6:
            power = self.compute(
                f"mov.{self.bits}", hex(_bits(self.type.name, 2.0 ** self.random.randint(-4, 4)))
            )
            value = self.compute("mul" + self.modifiers(), *self.shuffled(value, power))
        else:
            value = self.compute(f"mov.{self.bits}", value)
        self.keep(value, True)

    def overwrite(self) -> None:
        """It may hit a factor whose product is still to be added."""
        if self.values:
            source = self.operand(0.3)
            self.lines.append(f"mov.{self.bits} {self.random.choice(self.values[-4:])}, {source};")

    def other(self) -> None:
        way = self.random.randrange(4)
        if way == 0:
            self.store(self.operand(0.5))
        elif way == 1:
            self.keep(self.compute(f"fma.rn.{self.type.name}", self.operand(0.3), self.load(), self.load()))
        elif way == 2:
            self.compute("mul" + self.modifiers(), self.operand(0.5), self.load())  # Nothing reads it.
        else:
            self.lines.append("prefetch.global.L2 [%own];")

    def interrupt(self, depth: int) -> None:
        way = self.random.randrange(8 if depth < 2 else 3)
        if self.chance(0.05):
            self.lines.append(f"@{self.compute('setp.eq.s32', self.load('b32'), 5, kind='pred')} ret;")
        elif way == 0:
            self.store(self.operand(), f"@{self.condition()} ")
        elif way == 1:
            self.lines.append(f"@{self.condition()} ld.global.{self.bits} {(value := self.load())}, [%own];")
            self.keep(value)
        elif way == 2:
            opcode = self.random.choice(["div.rn.f32", "div.s32", "div.u32"])
            divisor = self.compute("or.b32", self.load("b32"), 1, kind="b32")
            quotient = self.compute(opcode, self.load("b32"), divisor, kind="b32")
            self.lines.append(f"st.global.b32 [%own+{8 * WORDS}], {quotient};")
        elif way < 6:
            self.branch(depth)
        else:
            self.loop(depth)

    def scope(self, depth: int, result: str) -> None:
        """Sets `result`, which is all that outlives it."""
        values, products, unread = self.values.copy(), self.products.copy(), self.unread.copy()
        self.statements(self.random.randint(1, 7), depth + 1)
        self.lines.append(f"mov.{self.bits} {result}, {self.operand(0.4)};")
        for value in self.unread:
            if value not in unread:
                self.store(value)
        self.values, self.products = values, products
        self.unread = [each for each in unread if each in self.unread]

    def branch(self, depth: int) -> None:
        result = self.compute(f"mov.{self.bits}", self.operand(0.2))
        other, end = f"other{self.count}", f"end{self.count}"
        self.lines.append(f"@{self.condition()} bra {other};")
        self.scope(depth, result)
        if self.chance(0.5):
            self.lines += [f"bra {end};", f"{other}:"]
            self.scope(depth, result)
            other = end
        self.lines.append(f"{other}:")
        self.keep(result, self.chance(0.5))

    def loop(self, depth: int) -> None:
        rounds: object = self.random.choice([1, 2, 3, 8, 100])
        if self.chance(0.6):
            rounds = self.compute("and.b32", self.load("b32"), 0xF, kind="b32")
        carried = self.compute(f"mov.{self.bits}", self.operand(0.2))
        counter = self.compute("mov.b32", 0, kind="b32")
        start = f"loop{self.count}"
        self.lines += [f"{start}:", *['.pragma "nounroll";'] * self.chance(0.3)]
        self.keep(carried, self.chance(0.5))
        self.scope(depth, carried)
        self.lines.append(f"add.s32 {counter}, {counter}, 1;")
        self.lines.append(f"@{self.compute('setp.lt.s32', counter, rounds, kind='pred')} bra {start};")

    def statements(self, count: int, depth: int = 0) -> None:
        steps = [self.multiply, self.add, self.copy, self.other, self.overwrite]
        for _ in range(count):
            if self.chance(self.branching):
                self.interrupt(depth)
            else:
                self.random.choices(steps, [10, 12, 3, 2, 1])[0]()


def kernel(seed: int, capability: int) -> str:
    """The kernel `k<seed>`, whose parameters are the threads' words and 64 bits of a factor."""
    writer = _Writer(seed, capability)
    writer.statements(writer.random.randint(8, 30))
    for value in writer.unread:
        writer.store(value)
    return "\n".join(
        [
            f".visible .entry k{seed}(.param .u64 data, .param .b64 scale) {{",
            *(f".reg .{kind} %{kind}_<{writer.count + 1}>;" for kind in ("pred", "b16", "b32", "b64")),
            ".reg .b64 %own;",
            ".local .b64 spill;",
            "ld.param.u64 %own, [data];",
            "mov.u32 %b32_0, %tid.x;",
            f"mad.wide.u32 %own, %b32_0, {16 * WORDS}, %own;",
            *writer.lines,
            "ret;\n}\n",
        ]
    )


def type_of(seed: int, capability: int) -> str:
    """Of the numbers that the kernel works on."""
    return _Writer(seed, capability).type.name


def module(seeds: range, target: str, version: str = "8.7") -> str:
    capability = int(target.removeprefix("sm_").rstrip("af"))
    head = f".version {version}\n.target {target}\n.address_size 64\n"
    for width in (16, 32, 64):
        head += (
            f".func (.param .b64 taken) same{width}(.param .b64 given) {{ .reg .b{width} %x;\n"
            f"ld.param.b{width} %x, [given]; st.param.b{width} [taken], %x; ret; }}\n"
        )
    return head + "".join(kernel(seed, capability) for seed in seeds)
