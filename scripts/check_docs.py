"""Runs the code blocks of the documentation as they are printed, and compares what they print.

A page's blocks run in order in a scratch folder that has links to data/, examples/ and scripts/, with the
build installed and on the paths. Its Python blocks share their variables. A C or C++ block is compiled and
run if it has a main function. A block marked `output` must be all that the block before it printed, to both
streams; `...` there stands for any text.

A comment on the line before a block changes what happens to it:

    <!-- not run: REASON -->
    <!-- status: N -->        the exit status of its last command
    <!-- file: NAME -->       it is saved under that name, for later blocks to use

Usage: check_docs.py BUILD_FOLDER [PAGE...], with a Python that has tcnum.
"""

import contextlib
import doctest
import faulthandler
import io
import os
import re
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(
    r"(?:^<!-- (?P<note>not run|status|file): (?P<value>[^\n]*) -->\n+)?"
    r"^```(?P<language>\w+)\n(?P<code>.*?)^```$",
    re.M | re.S,
)
TIMEOUT = 600  # Seconds for one block.
COMPILE = "{} $(pkg-config --cflags --libs {}) -o program && ./program"
SHELL_COMMANDS = {
    "sh": "source {}",
    "c": COMPILE.format("cc {}", "tcnum_full"),
    "cpp": COMPILE.format("c++ -std=c++20 {}", "tcnum_hardware"),
}


@dataclass
class Block:
    line: int
    language: str
    code: str
    note: str | None
    value: str

    @property
    def runs(self) -> bool:
        is_program = self.language in ("c", "cpp") and "int main(" in self.code
        return self.note in (None, "status") and (is_program or self.language in ("sh", "python"))


def blocks_of(text: str) -> list[Block]:
    return [
        Block(text.count("\n", 0, m.start("code")), m["language"], m["code"], m["note"], m["value"])
        for m in BLOCK.finditer(text)
    ]


def run(block: Block, variables: dict[str, object]) -> tuple[int, str]:
    """Returns the block's exit status and what it printed."""
    source = Path(f"block_{block.line}.{block.language}").resolve()
    # Blank lines keep the page's line numbers in messages.
    source.write_text("\n" * block.line + block.code)
    if block.language == "python":
        faulthandler.dump_traceback_later(TIMEOUT, exit=True, file=2)
        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(printed):
            try:
                exec(compile(source.read_text(), source, "exec"), variables)
            except Exception:
                return 1, printed.getvalue() + traceback.format_exc()
            finally:
                faulthandler.cancel_dump_traceback_later()
        return 0, printed.getvalue()
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", SHELL_COMMANDS[block.language].format(source.name)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=TIMEOUT,
    )
    return done.returncode, done.stdout


def matches(shown: str, printed: str) -> bool:
    wanted, got = (re.sub(r" +$", "", text, flags=re.M) for text in (shown, printed))
    return doctest.OutputChecker().check_output(
        wanted, got, doctest.ELLIPSIS | doctest.DONT_ACCEPT_TRUE_FOR_1
    )


def check_page(page: Path) -> list[str]:
    """Returns what went wrong."""
    failures = []
    variables: dict[str, object] = {"__name__": "__main__"}
    printed = None
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.path.append(scratch)  # A page may import the files that it saves.
        for name in ("data", "examples", "scripts"):
            Path(name).symlink_to(CHECKOUT / name)
        for block in blocks_of(page.read_text()):
            place = f"{page}:{block.line}"
            if block.language == "output" and printed is None:
                failures.append(f"{place}: no block ran before this output")
            elif block.language == "output" and not matches(block.code, printed or ""):
                failures.append(f"{place}: the block before printed this instead:\n{printed}")
            elif block.note == "file":
                Path(block.value).write_text(block.code)
            printed = None
            if block.runs:
                status, printed = run(block, variables)
                wanted = int(block.value) if block.note == "status" else 0
                if status != wanted:
                    failures.append(f"{place}: status {status}, not {wanted}\n{printed[-1500:]}")
    return failures


def install(build: Path, prefix: Path) -> None:
    """Installs the build, and puts it on the paths of this process and its children."""
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    libraries = next(prefix.rglob("libtcnum.a")).parent
    os.environ.update(
        PATH=f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        PKG_CONFIG_PATH=f"{libraries}/pkgconfig",
        LD_LIBRARY_PATH=str(libraries),
        MPLBACKEND="Agg",
    )


def main() -> int:
    pages = [Path(name).resolve() for name in sys.argv[2:]]
    pages = pages or [*CHECKOUT.glob("*.md"), CHECKOUT / "python/README.md", *CHECKOUT.glob("docs/*/*.md")]
    with tempfile.TemporaryDirectory() as prefix:
        install(Path(sys.argv[1]), Path(prefix))
        # Each page gets a fresh interpreter, as its reader would.
        with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
            failures = [failure for found in pool.map(check_page, pages) for failure in found]
    blocks = [block for page in pages for block in blocks_of(page.read_text())]
    ran, compared = sum(b.runs for b in blocks), sum(b.language == "output" for b in blocks)
    summary = f"{len(pages)} pages: {ran} blocks ran, {compared} outputs compared, {len(failures)} failures"
    print(*failures, summary, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
