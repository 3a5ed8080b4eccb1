"""Prints the licences of all that is linked into the binary for the target given as an argument."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

PREFACE = """\
Belljar is under the MIT licence or Apache-2.0, as you choose: see LICENSE-MIT and LICENSE-APACHE.

The binary also holds Rust's standard library (MIT or Apache-2.0), the GNU C Library (LGPL-2.1 or
later; `scripts/dist` in Belljar's source links it again with another), and these crates:
"""
NOTICE_NAMES = ("licen", "copying", "copyright", "notice", "unlicense")


def cargo(*words: str) -> str:
    return subprocess.check_output(["cargo", *words, "--locked"], text=True)


def notices(crate: Path) -> Iterator[str]:
    """One folder down too, where crates keep the C code that they bundle."""
    for path in sorted([*crate.glob("*"), *crate.glob("*/*")]):
        if path.is_file() and path.name.lower().startswith(NOTICE_NAMES) and path.suffix != ".rs":
            yield path.read_text(errors="replace").strip()


def main(target: str) -> None:
    tree = ["tree", "--package=belljar-cli", "--edges=normal,no-proc-macro", "--prefix=none"]
    linked = {" ".join(line.split()[:2]) for line in cargo(*tree, "--target", target).splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", "--filter-platform", target))
    holders: defaultdict[str, list[str]] = defaultdict(list)
    print(PREFACE)
    for package in metadata["packages"]:
        name = f"{package['name']} v{package['version']}"
        if name in linked and package["source"]:
            print(f"  {name}: {package['license']}")
            for text in dict.fromkeys(notices(Path(package["manifest_path"]).parent)):
                holders[text].append(name)
    for text, names in holders.items():
        print(f"\n{'=' * 80}\n{', '.join(names)}\n\n{text}")
    print("\n" + (Path(__file__).parents[1] / "crates/http/console/NOTICES").read_text())


if __name__ == "__main__":
    main(sys.argv[1])
