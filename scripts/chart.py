"""Prints docs/speed.svg: the headline rows of docs/performance.md, as ratios on a log scale."""

import math
from html import escape
from pathlib import Path

TABLES = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
# The start of a row's first cell and of its reference, then the chart's words for the two.
HEADLINES = [
    ("`run -- true`", "bubblewrap", "Start a sandbox and run a command", "bubblewrap"),
    ("`true` through the library", "`std", "A command from Rust", "no sandbox"),
    ("`exec -- true`", "bubblewrap", "A command in a live sandbox", "bubblewrap"),
    ("`app deploy` with one", "`tar", "Redeploy 5,000 files", "tar"),
    ("Warm `session start`", "`git clone`", "Start a Git session", "clone and set-up"),
    ("A trivial program in", "Mastra", "A Code Mode program", "Mastra"),
    ("Fork 100,000 files", "`cp", "Fork 100,000 files", "cp -a"),
]
WIDTH, ROW, TOP = 800, 28, 34
PEERS, EQUAL, DECADE = 245, 400, 115


def ratio(work: str, reference: str) -> float:
    for line in TABLES.read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:]]
        if len(cells) > 3 and cells[0].startswith(work) and cells[2].startswith(reference):
            return float(cells[3])
    raise SystemExit(f"{TABLES} has no row for {work} beside {reference}")


def bar(top: int, label: str, peer: str, time_ratio: float) -> str:
    length = abs(math.log10(time_ratio)) * DECADE
    factor = max(time_ratio, 1 / time_ratio)
    is_faster = time_ratio <= 1
    left, colour = (EQUAL, "#1a7f64") if is_faster else (EQUAL - length, "#c2570c")
    verdict = f"{factor:.{0 if factor >= 10 else 1}f} × {'faster' if is_faster else 'slower'}"
    return (
        f'<text x="10" y="{top + 14}">{escape(label)}</text>\n'
        f'<text x="{PEERS}" y="{top + 14}" fill="#656d76">{escape(peer)}</text>\n'
        f'<rect x="{left:.0f}" y="{top}" width="{length:.0f}" height="19" fill="{colour}"/>\n'
        f'<text x="{left + length + 6:.0f}" y="{top + 14}">{verdict}</text>'
    )


def main() -> None:
    bars = sorted(((ratio(*row[:2]), *row[2:]) for row in HEADLINES), reverse=True)
    height = TOP + ROW * len(bars) + 6
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}"')
    print(' font-family="sans-serif" font-size="12" fill="#1f2328">')
    print(f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>')
    print(f'<text x="{PEERS}" y="18" fill="#656d76" font-weight="bold">Beside</text>')
    for power, name in enumerate(["the same time", "10 ×", "100 ×"]):
        x = EQUAL + power * DECADE
        print(f'<text x="{x}" y="18" text-anchor="middle" fill="#656d76">{name}</text>')
        print(f'<path d="M{x} 24V{height - 6}" stroke="#d0d7de"/>')
    for index, (time_ratio, label, peer) in enumerate(bars):
        print(bar(TOP + ROW * index, label, peer, time_ratio))
    print("</svg>")


if __name__ == "__main__":
    main()
