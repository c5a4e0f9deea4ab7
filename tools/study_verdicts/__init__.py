"""Measure how often tcnum's verdicts and `torch.testing.assert_close` are right, on bugs and right kernels."""
