"""An interpreter of Triton's IR for AMD's GPUs, which have no PTX."""

from tcnum.triton._amd.program import Program

__all__ = ["Program"]
