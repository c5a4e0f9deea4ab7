"""Measure how often `check` and `torch.testing.assert_close` are right, on bugs and on right kernels."""
