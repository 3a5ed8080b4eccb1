"""Prints the commonest words of its input, and leaves all of the counts in counts.json.

belljar worker deploy jobs examples/worker --id readme --input README.md -- python3 count_words.py
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path


def main() -> None:
    counts = Counter(re.findall(r"\w+", sys.stdin.read().lower()))
    Path("counts.json").write_text(json.dumps(counts))
    for word, count in counts.most_common(5):
        print(count, word)


if __name__ == "__main__":
    main()
