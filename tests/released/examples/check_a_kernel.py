"""Tell a kernel's rounding from its bugs, and find the order in which it summed."""

import ml_dtypes
import numpy as np

import tcnum

random = np.random.default_rng(0)
a = random.standard_normal((32, 512)).astype(ml_dtypes.bfloat16)
b = random.standard_normal((512, 32)).astype(ml_dtypes.bfloat16)

# Two stand-ins for your kernel: one splits K, and the other also skips the last k in its last rows.
split = tcnum.matmul(a, b, gpu="H100", split_k_size=128)
broken = split.copy()
broken[24:] = tcnum.matmul(a[24:, :-1], b[:-1], gpu="H100", split_k_size=128)

print(tcnum.check(split, a, b, gpu="H100"), end="\n\n")
print(tcnum.identify(split, a, b, gpu="H100"), end="\n\n")
print(tcnum.check(broken, a, b, gpu="H100"))
