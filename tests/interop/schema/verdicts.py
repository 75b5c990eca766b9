"""Prints the verdict of Python's jsonschema on each line of a file.

Usage: verdicts.py SCHEMAS CASES. Each case is `[schema path, document]`. Each
verdict is a JSON string: empty if the document is valid, else its first fault.
"""

import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator, FormatChecker  # type: ignore[import-untyped]
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT7

ROOT = Path(sys.argv[1])
BASE = "https://adcontextprotocol.org/schemas/0/"


@cache
def load(uri: str) -> Resource[Any]:
    path = uri.split("/schemas/", 1)[1].split("/", 1)[1]
    schema = json.loads((ROOT / path).read_text(encoding="utf-8"))
    schema.pop("$id", None)
    return DRAFT7.create_resource(schema)


def main() -> None:
    registry: Registry[Any] = Registry(retrieve=load)  # type: ignore[call-arg]
    formats = FormatChecker()
    assert {"date-time", "hostname", "uri", "uri-template"} <= set(formats.checkers)
    with Path(sys.argv[2]).open(encoding="utf-8") as cases:
        for line in cases:
            path, document = json.loads(line)
            validator = Draft7Validator(
                {"$ref": BASE + path}, registry=registry, format_checker=formats
            )
            fault = next(validator.iter_errors(document), None)
            print(json.dumps(f"{fault.json_path}: {fault.message:.300}" if fault else ""))


main()
