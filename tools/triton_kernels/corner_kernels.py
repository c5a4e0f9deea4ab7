"""Small kernels whose bits turn on a choice of the compiler, or on a seldom used part of the language."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def store_rows(Z, results, BLOCK: tl.constexpr):
    for n in tl.static_range(len(results)):
        tl.store(Z + n * BLOCK + tl.arange(0, BLOCK), results[n].to(Z.type.element_ty))


@triton.jit
def expression(X, Y, Z, flag, NAME: tl.constexpr, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    x, y, z = tl.load(X + j), tl.load(Y + j), tl.load(Z + j)
    if NAME == "x / 255":
        z = x / 255.0
    if NAME == "x / 255 + z":
        z = x / 255.0 + z
    if NAME == "x / y + z":
        z = x / y + z
    if NAME == "sum inside an if":
        product = x * y
        if flag > 1:
            z = product + z
    if NAME == "sum after a return":
        product = x * y
        if flag < 2:
            return
        z = product + z
    if NAME == "sum behind a where":
        z = tl.where(j < BLOCK, x * y, 0.0) + z
    if NAME == "narrowed product":
        z = (x.to(tl.float32) * y.to(tl.float32)).to(x.dtype) + z
    if NAME == "product in two sums":
        z = (x * y + z) * (x * y - z)
    if NAME == "stored product":
        tl.store(X + j, x * y)
        z = x * y + z
    if NAME == "sum of truths":
        z = ((x > 0) + (x > 1)).to(z.dtype)
    if NAME == "difference of truths":
        z = ((x > 0) - (y > 0)).to(z.dtype)
    if NAME == "clamp":
        z = tl.clamp(x, -448.0, 448.0)
    if NAME == "remainder":
        z = x % y
    if NAME == "roots":
        z = tl.sqrt(tl.abs(x)) + tl.rsqrt(tl.abs(y)) * 2.0**-130 + tl.floor(z) * 2.0**-70
    if NAME == "assembly":
        z = tl.inline_asm_elementwise(
            "{ .reg .f32 t; tanh.approx.f32 t, $1; fma.rz.f32 $0, t, $2, $1; }",
            "=f,f,f",
            [x, y],
            tl.float32,
            is_pure=True,
            pack=1,
        )
    tl.store(Z + j, z)


@triton.jit
def narrow(X, Z, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    tl.store(Z + j, tl.load(X + j).to(Z.type.element_ty))


@triton.jit
def elementary(X, Y, Z, BLOCK: tl.constexpr):
    x, y = tl.load(X + tl.arange(0, BLOCK)), tl.load(Y + tl.arange(0, BLOCK))
    results = (
        libdevice.sin(x),
        libdevice.cos(x),
        libdevice.tan(x),
        libdevice.sinpi(x),
        libdevice.cospi(x),
        libdevice.asin(x),
        libdevice.acos(x),
        libdevice.atan(x),
        libdevice.atan2(x, y),
        libdevice.sinh(x),
        libdevice.cosh(x),
        libdevice.tanh(x),
        libdevice.asinh(x),
        libdevice.acosh(x),
        libdevice.atanh(x),
        libdevice.exp(x),
        libdevice.exp2(x),
        libdevice.exp10(x),
        libdevice.expm1(x),
        libdevice.log(x),
        libdevice.log2(x),
        libdevice.log10(x),
        libdevice.log1p(x),
        libdevice.pow(x, y),
        libdevice.cbrt(x),
        libdevice.rcbrt(x),
        libdevice.sqrt(x),
        libdevice.rsqrt(x),
        libdevice.hypot(x, y),
        libdevice.rhypot(x, y),
    )
    store_rows(Z, results, BLOCK)


@triton.jit
def special(X, Y, Z, BLOCK: tl.constexpr):
    x, y = tl.load(X + tl.arange(0, BLOCK)), tl.load(Y + tl.arange(0, BLOCK))
    results = (
        libdevice.erf(x),
        libdevice.erfc(x),
        libdevice.erfcx(x),
        libdevice.erfinv(x),
        libdevice.erfcinv(x),
        libdevice.normcdf(x),
        libdevice.normcdfinv(x),
        libdevice.lgamma(x),
        libdevice.tgamma(x),
        libdevice.j0(x),
        libdevice.j1(x),
        libdevice.y0(x),
        libdevice.y1(x),
        libdevice.cyl_bessel_i0(x),
        libdevice.cyl_bessel_i1(x),
        libdevice.fmod(x, y),
        libdevice.remainder(x, y),
        libdevice.fdim(x, y),
        libdevice.nextafter(x, y),
        libdevice.copysign(x, y),
        libdevice.ldexp(x, y.to(tl.int32)),
        libdevice.logb(x),
        libdevice.ilogb(x),
        libdevice.round(x),
        libdevice.rint(x),
        libdevice.llrint(x),
        libdevice.trunc(x),
        libdevice.ceil(x),
        libdevice.isnan(x),
        libdevice.isinf(x),
        libdevice.div_rd(x, y),
        libdevice.sqrt_ru(x),
        libdevice.rcp_rz(x),
    )
    store_rows(Z, results, BLOCK)


@triton.jit
def fast(X, Y, Z, BLOCK: tl.constexpr):
    x, y = tl.load(X + tl.arange(0, BLOCK)), tl.load(Y + tl.arange(0, BLOCK))
    results = (
        libdevice.fast_sinf(x),
        libdevice.fast_cosf(x),
        libdevice.fast_tanf(x),
        libdevice.fast_expf(x),
        libdevice.fast_exp10f(x),
        libdevice.fast_logf(x),
        libdevice.fast_log2f(x),
        libdevice.fast_log10f(x),
        libdevice.fast_powf(x, y),
        libdevice.fast_dividef(x, y),
        libdevice.saturatef(x),
        libdevice.rsqrt_rn(x),
    )
    store_rows(Z, results, BLOCK)


@triton.jit
def rearrange(X, Y, Z, BLOCK: tl.constexpr):
    x, y = tl.load(X + tl.arange(0, BLOCK)), tl.load(Y + tl.arange(0, BLOCK))
    places = (tl.abs(y) * 90).to(tl.int32) % BLOCK
    results = (
        tl.histogram(places, BLOCK),
        tl.sort(x),
        tl.gather(x, places, 0),
        tl.flip(x, 0),
        tl.cumprod(1 + x * 0.01, 0),
        tl.cumsum(x, 0, reverse=True),
        tl.reshape(tl.trans(tl.reshape(x, (16, BLOCK // 16))), (BLOCK,)),
        x + tl.argmin(y, 0) + tl.xor_sum(places, 0),
    )
    store_rows(Z, results, BLOCK)


@triton.jit
def carried_descriptor(first, second, Z, steps):
    source, total = first, tl.zeros((16, 32), tl.float32)
    for step in range(steps):
        total += source.load([16 * step, 0])
        if step == 1:
            source = second
    tl.store(Z + tl.arange(0, 16)[:, None] * 32 + tl.arange(0, 32)[None, :], total)
