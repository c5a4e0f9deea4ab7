"""What would an H100 lose with a narrower adder, and what would it gain by rounding to nearest?"""

import numpy as np

import tcnum

random = np.random.default_rng(0)
a = random.uniform(0, 1, (32, 2048)).astype(np.float16)
b = random.uniform(0, 1, (2048, 32)).astype(np.float16)

h100 = tcnum.find_instruction("H100", "f16")
units = {
    "as it is": h100,
    "20 alignment bits": h100.replace(alignment_bits=20),
    "to nearest": h100.replace({"accumulation.rounding": "rne"}, alignment_rounding="rne"),
}
for name, unit in units.items():
    errors = tcnum.measure_errors(tcnum.matmul(a, b, unit=unit), a, b)
    print(f"{name:18} mean error {errors.mean_ulps:8.2f} ulps, relative bias {errors.bias:+.1e}")
