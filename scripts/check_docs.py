"""Runs the code blocks of README.md and docs/ as they are printed.

Each page's blocks run in order in a scratch folder that has links to data/, examples/ and scripts/. A page's
Python blocks share their variables. A C or C++ block is compiled and run if it has a main function. A comment
on the line before a block changes that: `<!-- not run: REASON -->`, or `<!-- status: N -->` for the exit
status of its last command.

Usage: check_docs.py BUILD_FOLDER [PAGE...], with a Python that has tcnum.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(
    r"(?:^<!-- (?P<note>[^\n]*) -->\n+)?^```(?P<language>\w+)\n(?P<code>.*?)^```$", re.M | re.S
)
LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)")


@dataclass
class Block:
    line: int
    language: str
    code: str
    status: int


def blocks_of(text: str) -> list[Block]:
    blocks = []
    for match in BLOCK.finditer(text):
        note, language, code = match["note"] or "", match["language"], match["code"]
        runs = language in ("sh", "python") or (language in ("c", "cpp") and "int main(" in code)
        if runs and not note.startswith("not run:"):
            status = int(note.removeprefix("status:")) if note.startswith("status:") else 0
            blocks.append(Block(text.count("\n", 0, match.start("code")), language, code, status))
    return blocks


def with_python_joined(blocks: list[Block]) -> list[Block]:
    """Makes each run of Python blocks one script, which repeats the earlier ones for their variables."""
    joined: list[Block] = []
    script = ""
    for block in blocks:
        if block.language != "python":
            joined.append(block)
            continue
        # Blank lines keep the page's line numbers.
        script += "\n" * (block.line - script.count("\n")) + block.code
        if joined and joined[-1].language == "python":
            joined.pop()
        joined.append(Block(block.line, "python", script, 0))
    return joined


def command_for(block: Block, folder: Path, build: Path) -> list[str]:
    source = folder / f"block_{block.line}.{block.language}"
    source.write_text(block.code)
    if block.language == "python":
        return [sys.executable, str(source)]
    if block.language == "sh":
        return ["bash", "-e", "-o", "pipefail", str(source)]
    archives = " ".join(f"{build}/libtcnum/libtcnum_{name}.a" for name in ("hardware", "io", "analysis"))
    compiler = "c++ -std=c++20" if block.language == "cpp" else "cc"
    system = "-lhwy -lzip -lz -lmatio -lmpfr -lgmp -lstdc++ -lm -ldl -pthread"
    libraries = f"{archives} {build}/libtcnum/libtcnum.a {system}"
    return ["bash", "-c", f"{compiler} -I{CHECKOUT}/include {source} {libraries} -o program && ./program"]


def check_page(page: Path, build: Path) -> tuple[int, list[str]]:
    """Returns how many blocks ran, and what went wrong."""
    text = page.read_text()
    prose = BLOCK.sub("", text)
    failures = [f"{page}: no file {to}" for to in LINK.findall(prose) if not (page.parent / to).exists()]
    environment = {
        **os.environ,
        "PATH": f"{build}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "MPLBACKEND": "Agg",
    }
    blocks = blocks_of(text)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("data", "examples", "scripts"):
            (folder / name).symlink_to(CHECKOUT / name)
        for block in with_python_joined(blocks):
            done = subprocess.run(
                command_for(block, folder, build),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=600,
            )
            if done.returncode != block.status:
                output = (done.stdout + done.stderr)[-1500:]
                failures.append(
                    f"{page}:{block.line}: status {done.returncode}, not {block.status}\n{output}"
                )
    return len(blocks), failures


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    pages = [Path(name) for name in sys.argv[2:]] or [
        CHECKOUT / "README.md",
        *sorted(CHECKOUT.glob("docs/*.md")),
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda page: check_page(page, build), pages))
    failures = [failure for _, found in results for failure in found]
    blocks = sum(count for count, _ in results)
    print(
        *failures,
        f"{blocks} blocks of {len(pages)} pages ran, with {len(failures)} failures",
        sep="\n",
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
