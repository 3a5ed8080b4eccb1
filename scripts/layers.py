"""Checks that imports point one way, and that docs/architecture.md draws them as they are."""

import re
import sys
import tomllib
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Graph = dict[str, set[str]]

CRATES = Path("crates")
SERVERS = {"e2b", "http", "mcp"}
GROUP = re.compile(r"((?:\w+::)+)\{([^{}]*)\}")


def code_of(file: Path) -> str:
    """Without comments, and with a path for each member of an import's group."""
    code = re.sub(r"^\s*//.*", "", file.read_text(), flags=re.MULTILINE)
    while GROUP.search(code):
        code = GROUP.sub(
            lambda group: ",".join(group[1] + item.strip() for item in group[2].split(",")), code
        )
    return code.split("#[cfg(test)]\nmod tests {")[0]


def module_problems(source: Path) -> Iterator[str]:
    root = next(file for file in (source / "lib.rs", source / "main.rs") if file.exists())
    files = {file: file.relative_to(source).parts for file in source.rglob("*.rs") if file != root}
    modules = {parts[0].removesuffix(".rs") for parts in files.values()}
    # A name that the root re-exports stands for the module that it comes from.
    owners = {module: module for module in modules}
    for statement in re.findall(r"\buse ([^;]*);", code_of(root)):
        for path in statement.split(","):
            names = re.findall(r"\w+", re.sub(r"^\s*(self|crate)::", "", path))
            if names and names[0] in modules:
                owners.setdefault(names[-1], names[0])
    graph: Graph = {module: set() for module in modules}
    types: Graph = {module: set() for module in modules}
    extended: list[tuple[Path, str, str]] = []
    for file, parts in files.items():
        module, code = parts[0].removesuffix(".rs"), code_of(file)
        depth = len(parts) - (parts[-1] == "mod.rs")
        named = re.findall(rf"(?<![\w:])(?:crate::|(?:super::){{{depth}}})(\w+)", code)
        graph[module] |= {owners[name] for name in named if name in owners} - {module}
        types[module] |= set(re.findall(r"\b(?:struct|enum) (\w+)", code))
        inherent = re.findall(r"^impl(?:<.*?>)? ([\w:]+)(?:<[^ ]*>)? \{", code, flags=re.MULTILINE)
        extended += [(file, module, name) for name in inherent]
    for file, module, name in extended:
        if name not in types[module]:
            yield f"{file} gives methods to {name}, which is another module's"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as cycle:
        yield f"{source} has a cycle: {' -> '.join(reversed(cycle.args[1]))}"


def crate_graph() -> Graph:
    graph: Graph = {}
    for manifest in CRATES.glob("*/Cargo.toml"):
        names = tomllib.loads(manifest.read_text())["dependencies"]
        own = (name for name in names if name.startswith("belljar"))
        graph[manifest.parent.name] = {name.removeprefix("belljar-") for name in own}
    return graph


def crate_problems(graph: Graph) -> Iterator[str]:
    for server in SERVERS:
        for inner in graph[server] - SERVERS - {"belljar"}:
            yield f"{server} reaches past the public API, into {inner}"
    beneath: Graph = {}
    for crate in TopologicalSorter(graph).static_order():
        beneath[crate] = graph[crate].union(*(beneath[direct] for direct in graph[crate]))
    arrows = {
        (crate, direct)
        for crate, all_direct in graph.items()
        for direct in all_direct
        if not any(direct in beneath[other] for other in all_direct)
    }
    drawn = set(re.findall(r"(\w+) --> (\w+)", Path("docs/architecture.md").read_text()))
    for upper, lower in sorted(arrows ^ drawn):
        fault = "lacks" if (upper, lower) in arrows else "should not have"
        yield f"the diagram in docs/architecture.md {fault} {upper} --> {lower}"


def main() -> None:
    problems = list(crate_problems(crate_graph()))
    for source in sorted(CRATES.glob("*/src")):
        problems += module_problems(source)
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
