"""Lays out the site's sources in a folder: the pages as they are, a menu, and the reference pages.

The menu follows the README's tables, so the order of the pages is stated once.

Usage: stage.py FOLDER
"""

import itertools
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HEADERS = CHECKOUT / "include/tcnum"
LINKED_FOLDERS = [
    "data",
    "examples",
    "scripts",
    "include",
    "libtcnum",
    "tests",
    "python/tests",
    "tools",
    "benchmarks",
]
PYTHON_MODULES = [
    "tcnum",
    "tcnum.testing",
    "tcnum.sfu",
    "tcnum.torch",
    "tcnum.triton",
    "tcnum.ptx",
    "tcnum.plots",
]


def title(text: str) -> str:
    return f"{text}\n{'=' * len(text)}\n\n"


def contents(names: Iterable[str], option: str) -> str:
    return f".. toctree::\n   {option}\n\n" + "".join(f"   {name}\n" for name in names)


def opening_comment(header: Path) -> str:
    opening = itertools.takewhile(lambda line: not line.startswith("#"), header.read_text().splitlines())
    text = "\n".join(re.sub(r"^(// ?|/\* | \* ?)| \*/$", "", line) for line in opening)
    return re.sub(r"docs/(\S+)\.md", r":doc:`../\1`", text)


def header_page(header: Path) -> str:
    return f"{title(f'<tcnum/{header.name}>')}{opening_comment(header)}\n\n.. doxygenfile:: {header.name}\n"


def header_index(headers: list[Path]) -> str:
    """Each header with the first sentence of its comment."""
    sentences = (" ".join(opening_comment(header).split()).partition(". ")[0] for header in headers)
    entries = (
        f":doc:`{h.name}`\n   {text.rstrip('.')}.\n\n" for h, text in zip(headers, sentences, strict=True)
    )
    return "".join(entries) + contents((header.name for header in headers), ":hidden:")


def module_page(name: str) -> str:
    # Both emulators export these classes, and Sphinx wants each described once.
    repeated = "   :exclude-members: AssumptionWarning, Coverage\n" if name == "tcnum.triton" else ""
    return f"{title(name)}.. automodule:: {name}\n{repeated}"


def reference_pages() -> dict[str, str]:
    cpp, c = sorted(HEADERS.glob("*.hpp")), [HEADERS / "tcnum.h", HEADERS / "full.h"]
    return {
        "cpp": title("C++") + header_index(cpp),
        "c": title("C") + header_index(c),
        "python": title("Python") + contents(PYTHON_MODULES, ":maxdepth: 1"),
        **{header.name: header_page(header) for header in cpp + c},
        **{name: module_page(name) for name in PYTHON_MODULES},
    }


def menu(readme: str) -> str:
    groups = {
        caption: re.findall(r"\]\((\S+)\.md\)", "\n".join(re.findall(r"^\|.*", body, re.M)))
        for caption, body in re.findall(r"^### (.*)\n((?:(?!#).*\n)*)", readme, re.M)
    }
    groups["Interfaces"] = ["docs/api/cpp", "docs/api/c", "docs/api/python"]
    groups["Captures"] = ["data/README", "data/libraries/README"]
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n" + "\n".join(pages) + "\n```\n"
        for caption, pages in groups.items()
    )


def main() -> None:
    folder = Path(sys.argv[1])
    shutil.copytree(CHECKOUT / "docs", folder / "docs")
    # The pages link to these files, and Sphinx offers them as downloads.
    for name in LINKED_FOLDERS:
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ("CHANGELOG.md", "CONTRIBUTING.md", "CITATION.cff", "LICENSE", "environment.yml"):
        shutil.copy(CHECKOUT / name, folder)
    readme = (CHECKOUT / "README.md").read_text()
    (folder / "README.md").write_text(readme + menu(readme))
    (folder / "docs/api").mkdir()
    for name, text in reference_pages().items():
        (folder / f"docs/api/{name}.rst").write_text(text)


if __name__ == "__main__":
    main()
