"""Run distilgpt2 in bf16 on the CPU as an A100, an H100 and an MI300X, and show where the logits part.

Only the matrix products differ between the runs, so every difference starts in one. It needs PyTorch and
transformers, and downloads the model (350 MB) on first use.
"""

import argparse
import itertools
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tcnum.torch

GPUS = ("A100", "H100", "MI300X")
TEXT = (
    "The same model, given the same weights and the same prompt, does not give the same numbers on every "
    "machine. Each generation of hardware adds its products in its own order and keeps its own number of "
    "bits, and a difference in the last place of one sum can grow, layer by layer, until the next word is"
)


def run_as(gpu: str, model: Any, tokens: torch.Tensor) -> dict[str, torch.Tensor]:
    """The output of every innermost module, in the order in which they ran. The last is the logits."""
    outputs: dict[str, torch.Tensor] = {}
    hooks = [
        module.register_forward_hook(lambda _module, _inputs, y, name=name: outputs.update({name: y[0]}))
        for name, module in model.named_modules()
        if not any(module.children())
    ]
    with torch.no_grad(), tcnum.torch.emulate(gpu=gpu) as coverage:
        model(tokens)
    for hook in hooks:
        hook.remove()
    if gpu == GPUS[0]:
        print(coverage, end="\n\n")
    return outputs


def differs(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x.view(torch.int16) != y.view(torch.int16)


def compare(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor], words: list[str]) -> None:
    masks = {name: differs(first[name], second[name]) for name in first}
    origin = next((name for name, mask in masks.items() if mask.any()), None)
    if origin is None:
        print("  every bit is the same")
        return
    at = tuple(masks[origin].nonzero()[0].tolist())
    print(f"  they part in {origin}, in {masks[origin].sum()} of {masks[origin].numel()} outputs")
    print(f"  the first is {list(at)}: {first[origin][at].item()} and {second[origin][at].item()}")
    shares = [f"{mask.float().mean():.1%}" for name, mask in masks.items() if name.endswith("mlp.c_proj")]
    print(f"  share that differs after each block: {', '.join(shares)}")

    x, y, mask = first["lm_head"], second["lm_head"], masks["lm_head"]
    if not mask.any():
        print("  the logits are the same again")
        return
    token = int(mask.any(dim=-1).nonzero()[0])
    print(
        f"  logits: {mask.float().mean():.1%} differ, by up to {(x.float() - y.float()).abs().max():.3g}",
        end="",
    )
    print(f", from token {token} ({words[token]!r}) on")
    changed = (x.argmax(dim=-1) != y.argmax(dim=-1)).nonzero().flatten().tolist()
    print(f"  the likeliest next token changes at {len(changed)} of {len(words)} positions {changed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default=TEXT)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a GPT-2 on the hub, or its folder")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    # Eager attention is made of ordinary products; a fused kernel would run natively.
    model = AutoModelForCausalLM.from_pretrained(arguments.model, attn_implementation="eager")
    model = model.to(torch.bfloat16).eval()
    tokens = tokenizer(arguments.text, return_tensors="pt").input_ids
    words = [tokenizer.decode(token) for token in tokens[0]]

    runs = {gpu: run_as(gpu, model, tokens) for gpu in GPUS}
    for first, second in itertools.combinations(GPUS, 2):
        print(f"{first} and {second}:")
        compare(runs[first], runs[second], words)


if __name__ == "__main__":
    main()
