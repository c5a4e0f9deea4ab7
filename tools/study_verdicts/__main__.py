from __future__ import annotations

import argparse
import collections
import warnings

import tcnum
from tools import study_verdicts
from tools.study_verdicts.attention import Attention
from tools.study_verdicts.convolution import Convolution
from tools.study_verdicts.functions import AttentionGradients, CrossEntropy, Norm, Softmax
from tools.study_verdicts.products import Product
from tools.study_verdicts.trials import Totals, Trial, study_bug, study_right_kernels

# Each has its share of the right results, in hundredths.
KINDS: dict[type[Trial], int] = {
    Product: 30,
    Attention: 25,
    Convolution: 25,
    Norm: 5,
    Softmax: 5,
    CrossEntropy: 5,
    AttentionGradients: 5,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=study_verdicts.__doc__)
    parser.add_argument("--right", type=int, default=10_000, help="the number of right results")
    parser.add_argument("--bugs", type=int, default=100, help="the number of each bug")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=[kind.__name__ for kind in KINDS])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tcnum.OptionWarning)
    for kind, share in KINDS.items():
        if arguments.only and kind.__name__ not in arguments.only:
            continue
        whole: Totals = collections.Counter()
        for n, name in enumerate(kind.BUGS, 1):
            totals = study_bug(kind, name, arguments.bugs, arguments.seed + 10**6 * n, with_torch=True)
            whole.update(totals)
            print(f"  {name}: {dict(totals)}", flush=True)
        print(f"{kind.__name__}, all bugs: {dict(whole)}")
        right = study_right_kernels(kind, arguments.right * share // 100, arguments.seed, with_torch=True)
        print(f"{kind.__name__}, right results: {dict(right)}", flush=True)


if __name__ == "__main__":
    main()
