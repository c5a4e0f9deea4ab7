"""Holds the executor of PTX to a real card, and to ptxas."""
