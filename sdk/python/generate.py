"""generate.py [--check]   Writes the package's generated files, or fails if they are stale.

The types and the routes come from docs/openapi.json, and the blocking client from the async one.
"""

import json
import keyword
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import unasync

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "src/belljar_sdk"
DOCUMENT = json.loads((HERE / "../../docs/openapi.json").read_text())
SCHEMAS = DOCUMENT["components"]["schemas"]
SOURCES = [it for it in (PACKAGE / "_async").glob("*.py") if it.name != "runtime.py"]
CLIENT = "".join(source.read_text() for source in SOURCES)
HEADER = "# Written by generate.py. Change what it reads, and run it again."

# A method takes these in a form of its own, or as an argument that may be positional.
NOT_PARAMS = {"input", "encoding"}
# These take a `Path` as well as text.
PATHS = {"workspace", "folder", "cwd", "workdir", "path", "paths", "env_file", "ca_file"}
PATH_TYPE = {"$ref": "#/components/schemas/StrPath"}

Schema = dict[str, Any]


def operations() -> Iterator[tuple[str, str, Schema]]:
    for path, methods in DOCUMENT["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), path, operation


def name_of(schema: Schema) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def content_of(part: Schema) -> tuple[str, Schema]:
    """The first media type of a request or an answer, and its schema."""
    kind, content = next(iter(part.get("content", {"": {"schema": {}}}).items()))
    return kind, content["schema"]


def query_of(operation: Schema) -> list[Schema]:
    return [it for it in operation.get("parameters", []) if it["in"] == "query"]


def reached(roots: Any) -> Schema:
    """The named schemas that these lead to."""
    found: Schema = {}
    pending = [roots]
    while pending:
        for name in re.findall(r'"#/components/schemas/(\w+)"', json.dumps(pending.pop())):
            if name in SCHEMAS and name not in found:
                found[name] = SCHEMAS[name]
                pending.append(SCHEMAS[name])
    return dict(sorted(found.items()))


def with_paths(schema: Schema) -> Schema:
    if "items" in schema:
        return schema | {"items": with_paths(schema["items"])}
    if "anyOf" in schema:
        return schema | {"anyOf": [with_paths(it) for it in schema["anyOf"]]}
    if "string" not in schema.get("type", ""):
        return schema
    choices = [PATH_TYPE, *[{"type": "null"}] * ("null" in schema["type"])]
    return {"anyOf": choices, "description": schema.get("description", "")}


def as_keywords(schema: Schema) -> Schema:
    fields = {
        name + "_" * keyword.iskeyword(name): with_paths(field) if name in PATHS else field
        for name, field in schema.get("properties", {}).items()
    }
    return schema | {"properties": fields} if fields else schema


def params() -> Schema:
    """Each operation's optional fields, as `ExecParams` and the like, and the types in them."""
    schemas: Schema = {}
    for _, _, operation in operations():
        body = SCHEMAS.get(name_of(content_of(operation.get("requestBody", {}))[1]), {})
        if socket := operation.get("x-websocket"):
            body = SCHEMAS.get(name_of(socket["client"]) + "Start", {})
        left_out = NOT_PARAMS.union(body.get("required", []))
        fields = dict(body.get("properties", {}))
        for it in query_of(operation):
            if not it["required"]:
                fields[it["name"]] = it["schema"] | {"description": it["description"]}
        if operation["operationId"] in ("createSandbox", "getOrCreateSandbox", "updateSandbox"):
            fields = SCHEMAS["SandboxOptions"]["properties"] | fields
            left_out |= {"options", "name", "temporary"}
        if "code" in operation["tags"]:
            left_out |= {"tools"}
        name = re.sub("^.", lambda first: first[0].upper(), operation["operationId"]) + "Params"
        if f"params.{name}" in CLIENT:
            kept = {key: field for key, field in fields.items() if key not in left_out}
            schemas[name] = {"type": "object", "properties": kept}
    schemas |= reached(schemas)
    schemas["Mapping"] = with_paths(schemas["Mapping"])
    schemas["StrPath"] = {"type": "string"}
    text = json.dumps({name: as_keywords(schema) for name, schema in schemas.items()})
    # Python has a `Mapping` of its own.
    return dict(json.loads(re.sub(r'(?<=["/])Mapping"', 'PathMapping"', text)))


def models() -> Schema:
    """The answers' types. The server leaves out a list that is empty, and a flag that is off."""
    answers = [
        (it["responses"], it.get("x-websocket", {}).get("server")) for *_, it in operations()
    ]
    schemas: Schema = json.loads(json.dumps(reached(answers)))
    for schema in schemas.values():
        # A later server may add fields.
        if schema.get("additionalProperties") is False:
            del schema["additionalProperties"]
        for name, field in schema.get("properties", {}).items():
            if name not in schema.get("required", []) and field.get("type") in ("array", "boolean"):
                field.setdefault("default", [] if field["type"] == "array" else False)
    return schemas


def write_types(output: Path, schemas: Schema, flags: str) -> None:
    document = DOCUMENT | {"paths": {}, "components": {"schemas": schemas}}
    shared = """--input-file-type openapi --target-python-version 3.11 --formatters builtin
        --enum-field-as-literal all --use-type-alias --strict-nullable --field-constraints
        --use-schema-description --use-field-description --use-single-line-docstring
        --disable-warnings"""
    command = ["datamodel-codegen", *shared.split(), *flags.split(), "--output", str(output)]
    command += ["--custom-file-header", HEADER]
    subprocess.run(command, input=json.dumps(document), text=True, check=True)


def type_of(schema: Schema) -> str:
    if "items" in schema:
        return f"list[{type_of(schema['items'])}]"
    return f"models.{name_of(schema)}" if "$ref" in schema else "Any"


def routes() -> str:
    lines = [HEADER, "from typing import Any", "from . import models", "from ._route import Route"]
    for method, path, operation in operations():
        kind, schema = content_of(next(iter(operation["responses"].values())))
        schema = operation.get("x-websocket", {}).get("server", schema)
        reply = type_of(schema) if "json" in kind or "$ref" in schema else kind and "bytes"
        name = re.sub("([A-Z])", r"_\1", operation["operationId"]).upper()
        query = [it["name"] for it in query_of(operation)]
        arguments = f"{method!r}, {path!r}, {reply or None}" + f", {query}" * bool(query)
        lines.append(f"{name}: Route[{reply or None}] = Route({arguments})")
    return "\n".join(lines)


def write_blocking(package: Path) -> None:
    names = {name: name.removeprefix("Async") for name in re.findall(r"\bAsync[A-Z]\w+", CLIENT)}
    names |= {name: name[1:] for name in ("aclose", "aread", "aiter_bytes")}
    names |= {"aiter_lines": "iter_lines", "AbstractAsyncContextManager": "AbstractContextManager"}
    rule = unasync.Rule(str(PACKAGE / "_async"), str(package / "_sync"), names)
    unasync.unasync_files(map(str, SOURCES), [rule])
    for file in (package / "_sync").iterdir():
        file.write_text(f"{HEADER}\n{file.read_text()}")


def generate(package: Path) -> None:
    write_types(
        package / "models.py",
        models(),
        "--output-model-type pydantic_v2.BaseModel --base-class belljar_sdk._model.Model"
        " --open-enums all --use-annotated --disable-future-imports",
    )
    write_types(
        package / "params.py",
        params(),
        "--output-model-type typing.TypedDict --no-use-closed-typed-dict --disable-future-imports"
        " --use-generic-container-types --use-total-false-for-typed-dict"
        ' --type-overrides {"StrPath":"belljar_sdk._route.StrPath"}',
    )
    (package / "_routes.py").write_text(routes())
    write_blocking(package)
    for action in ("check --select I,F401,UP028 --fix --unsafe-fixes", "format"):
        command = ["ruff", *action.split(), "--quiet", "--no-cache", "--config", "pyproject.toml"]
        subprocess.run([*command, package], cwd=HERE / "../..", check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        made = {it.relative_to(folder): it.read_text() for it in Path(folder).rglob("*.py")}
    kept = {it.relative_to(PACKAGE): it.read_text() for it in PACKAGE.rglob("*.py")}
    kept = {name: text for name, text in kept.items() if text.startswith(HEADER)}
    stale = sorted(name for name in made.keys() | kept.keys() if made.get(name) != kept.get(name))
    if stale and "--check" in sys.argv:
        sys.exit(f"run sdk/python/generate.py: {', '.join(map(str, stale))} would change")
    for name in stale:
        if name in made:
            (PACKAGE / name).write_text(made[name])
        else:
            (PACKAGE / name).unlink()


if __name__ == "__main__":
    main()
