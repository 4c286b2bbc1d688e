"""A package's public names, which load on first use so that commands start quickly."""

import ast
from pathlib import Path
from typing import Any

import lazy_loader


def load_on_first_use(init_file: str) -> tuple[Any, Any, list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for the names that a package's `.pyi` imports.

    lazy_loader's own `attach_stub` would refuse a name whose home is another of petvol's packages.
    """
    homes: dict[str, list[str]] = {}
    for node in ast.parse(Path(init_file).with_suffix(".pyi").read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            names = homes.setdefault(node.module.removeprefix("petvol."), [])
            names += [each.name for each in node.names]
    packages = homes.pop("petvol", [])
    get, list_names, public = lazy_loader.attach("petvol", packages, homes)
    # `from petvol import *` must not hide the standard library's `io`.
    return get, list_names, [name for name in public if name not in packages]
