"""A known fault of ptxas, which makes a card do something else than the PTX says."""

from __future__ import annotations

import re
import subprocess
import tempfile

import triton

_INSTRUCTION = re.compile(r"\*/\s+(?:@\S+ )?([A-Z][\w.]*) ([^;]*?) *;")
_SWIZZLED = ("0x40000040", "-0x7fffffe0", "-0x3ffffff0")  # The upper words of Triton's wgmma descriptors.
# The code of an IADD3 or a UIADD3 of one of those. Most kernels have none, and nvdisasm takes half a second.
_ADDS_SWIZZLED = re.compile(
    rb"(?s)[\x10\x90]...(%b)"
    % b"|".join(re.escape(int(each, 16).to_bytes(4, "little", signed=True)) for each in _SWIZZLED)
)


def adds_to_undefined_descriptor(assembly: str) -> bool:
    """ptxas 12.8 can lose a descriptor's address. It then takes any one register for both of its words."""
    lower_words: dict[str, str] = {}  # By the predicate that holds the carry.
    for opcode, rest in _INSTRUCTION.findall(assembly):
        result, *sources = rest.replace(".reuse", "").split(", ")
        if opcode.endswith("IADD3.X") and sources[1] in _SWIZZLED:
            if lower_words.get(sources[3]) == sources[0]:
                return True
        elif opcode.endswith("IADD3") and "P" in sources[0] and not sources[1].endswith("RZ"):
            lower_words[sources[0]] = sources[1]
        lower_words = {carry: word for carry, word in lower_words.items() if word != result}
    return False


def is_miscompiled(ptx: str, cubin: bytes) -> bool:
    if "wgmma.mma_async" not in ptx or not _ADDS_SWIZZLED.search(cubin):
        return False
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        words = [triton.knobs.nvidia.nvdisasm.path, "-c", "-ndf", file.name]
        return adds_to_undefined_descriptor(subprocess.check_output(words, stderr=subprocess.PIPE, text=True))
