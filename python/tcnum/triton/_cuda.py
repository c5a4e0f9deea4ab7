"""Triton's launches under `tcnum emulate`."""


def install() -> None:
    pass
