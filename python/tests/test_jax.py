import numpy as np
import pytest
from helpers import BF16, E4M3, assert_same_bits, normal

import tcnum

jax = pytest.importorskip("jax")


@pytest.mark.parametrize("dtype", [np.float16, BF16, E4M3])
def test_jax_arrays_give_a_jax_array(dtype):
    a, b = normal(2, 5, 40, dtype=dtype), normal(40, 3, dtype=dtype)
    d = tcnum.matmul(a, jax.numpy.asarray(b.T).T, gpu="H100", out_format=jax.numpy.bfloat16)
    assert isinstance(d, jax.Array)
    assert d.dtype == BF16
    assert_same_bits(d, tcnum.matmul(a, b, gpu="H100", out_format="bf16"))


def test_a_result_that_jax_would_narrow_is_refused():
    with pytest.raises(tcnum.Error, match="jax_enable_x64"):
        tcnum.convert(jax.numpy.ones(2), "f64")


def test_a_callback_takes_it_inside_jit():
    a, b = normal(5, 40), normal(40, 3)
    shape = jax.ShapeDtypeStruct((5, 3), np.float32)
    jitted = jax.jit(
        lambda *operands: jax.pure_callback(lambda x, y: tcnum.matmul(x, y, gpu="A100"), shape, *operands)
    )
    assert_same_bits(jitted(a, b), tcnum.matmul(a, b, gpu="A100"))
