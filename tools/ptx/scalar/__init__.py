"""Holds the scalar instructions to a card: each form alone, and random kernels that mix them."""
