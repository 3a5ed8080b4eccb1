"""Runs each topic's `measure`, and prints its rows as a Markdown table."""

import importlib
import pkgutil
import sys
from pathlib import Path

from .harness import Bench


def main() -> int:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    shared = ("__main__", "harness", "processes")
    known = [module.name for module in modules if module.name not in shared]
    topics = sys.argv[1:] or known
    if unknown := set(topics) - set(known):
        print(f"unknown topics {sorted(unknown)}; there are {known}", file=sys.stderr)
        return 2
    print("| Work | Belljar | Reference | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    all_met = True
    for topic in topics:
        with Bench() as bench:
            for row in importlib.import_module(f"{__package__}.{topic}").measure(bench):
                print(row.markdown(), flush=True)
                all_met &= row.is_met()
    return 0 if all_met else 1


sys.exit(main())
