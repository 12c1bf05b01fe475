"""Keys for saved work. They cover settings, data and code, so stale work is never reused."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

PACKAGE = Path(__file__).parents[1]


def fingerprint(*parts: Any) -> str:
    """A digest of arrays and JSON values."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:32]


@cache
def code_fingerprint(module: str) -> str:
    """A digest of a module of this package, such as `decoders.ridge`, and of all that it imports.

    Comments, docstrings and layout do not count. Nor does `util`, which computes no result.
    """
    code, pending = {}, [PACKAGE / f"{module.replace('.', '/')}.py"]
    while pending:
        path = pending.pop()
        if path not in code and not path.is_relative_to(PACKAGE / "util"):
            tree = ast.parse(path.read_bytes())
            code[path] = ast.dump(_WithoutDocstrings().visit(tree))
            pending += imported_by(path, tree)
    return fingerprint(*(code[path] for path in sorted(code)))


def imported_by(path: Path, tree: ast.Module) -> Iterator[Path]:
    """The files of this package that a module imports, within functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            files = [source.with_suffix(".py"), *(source / f"{n.name}.py" for n in node.names)]
            yield from filter(Path.exists, files)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
