#!/usr/bin/env python3
"""Fails for a crate that is unused or has no permissive licence, and for a module that imports against the order."""

import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PERMISSIVE = {"Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "MIT", "Unicode-3.0", "Zlib"}
# The systems that the release workflow builds for.
TARGETS = ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "aarch64-apple-darwin"]
# The modules of `adcp`, each with those directly below it. It may import those, and all that they may.
BELOW = {
    "mode": [],
    "mock": [],
    "wire": ["mode"],
    "domain": ["wire"],
    "terms": ["domain"],
    "creative": ["domain"],
    "store": ["wire"],
    "governance": ["domain", "store"],
    "upstream": ["store"],
    "platform": ["upstream", "domain"],
    "server": ["platform", "governance", "creative", "terms"],
    "services": ["server", "client"],
    "controller": ["services"],
    "operator": ["services"],
    "selling": ["operator"],
    "trafficking": ["selling"],
    "assembly": ["controller", "operator"],
    "client": ["store"],
    "storyboard": ["client"],
    "certify": ["storyboard", "terms"],
    "testing": ["storyboard", "server", "mock"],
}
# The files that put a server together, and so name its services, its controller and its console.
ASSEMBLY = ("server/builder.rs", "server/mod.rs", "server/options/")
ROOT = Path(__file__).resolve().parent.parent


def permissive(licence: str) -> bool:
    """Reads an SPDX expression, in which AND binds tighter than OR."""
    while group := re.search(r"\(([^()]*)\)", licence):
        licence = licence.replace(group[0], "MIT" if permissive(group[1]) else "refused")
    choices = re.split(r" OR |/", licence)
    return any(all(part.strip() in PERMISSIVE for part in choice.split(" AND ")) for choice in choices)


def unused(package: dict[str, Any]) -> Iterator[str]:
    folder = Path(package["manifest_path"]).parent
    # A folder with a manifest of its own is another package.
    others = [manifest.parent for manifest in folder.glob("*/Cargo.toml")]
    files = (file for file in folder.rglob("*.rs") if not any(map(file.is_relative_to, others)))
    named = {name for file in files for name in re.findall(r"\b(\w+)::", file.read_text(encoding="utf-8"))}
    named |= set((package["metadata"] or {}).get("ci", {}).get("for-features", []))
    for dependency in package["dependencies"]:
        if (dependency["rename"] or dependency["name"]).replace("-", "_") not in named:
            yield dependency["name"]


def allowed(module: str) -> set[str]:
    return {module}.union(*map(allowed, BELOW[module]))


def imports_upward() -> Iterator[str]:
    source = ROOT / "adcp/src"
    for file in source.glob("*/**/*.rs"):
        module = file.relative_to(source).parts[0]
        if file.relative_to(source).as_posix().startswith(ASSEMBLY):
            module = "assembly"
        if module != "bin":
            code = re.sub(r"//.*", "", file.read_text(encoding="utf-8"))
            groups = " ".join(re.findall(r"\bcrate::\{[^;]*", code))
            names = re.findall(r"\bcrate::(\w+)", code) + re.findall(r"[{,]\s*(\w+)::", groups)
            for name in (BELOW.keys() & names) - allowed(module):
                yield f"{file.relative_to(ROOT)} imports `{name}`, which is not below `{module}`"


def faults() -> Iterator[str]:
    yield from imports_upward()
    command = ["cargo", "metadata", "--format-version=1", "--locked", "--all-features"]
    command += [f"--filter-platform={target}" for target in TARGETS]
    metadata = json.loads(subprocess.check_output(command, cwd=ROOT))
    inherited = set()
    for package in metadata["packages"]:
        if not permissive(package["license"] or ""):
            yield f"{package['name']} has the licence {package['license']}"
        if package["id"] in metadata["workspace_members"]:
            yield from (f"{package['name']} does not use {name}" for name in unused(package))
            inherited |= {dependency["name"] for dependency in package["dependencies"]}
    shared = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["workspace"]["dependencies"]
    yield from (f"no package uses the workspace's {name}" for name in shared.keys() - inherited)


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
