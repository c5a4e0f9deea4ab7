"""Compares the products that tcnum fuses with those that ptxas does. It needs no GPU."""
