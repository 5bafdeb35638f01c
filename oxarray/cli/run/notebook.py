"""`%load_ext oxarray`: IPython's cells run as a script does under `oxarray run`."""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from oxarray.arrays.ndarray import ndarray
from oxarray.cli.run.analysis import program
from oxarray.cli.run.hooks import hook_call
from oxarray.cli.run.imports import counterpart
from oxarray.cli.run.origins import user_code
from oxarray.cli.run.rewriting import rewritten
from oxarray.cli.run.scipy_modules import with_device_versions
from oxarray.cli.run.startup import install_hooks
from oxarray.fusion.control import synchronize
from oxarray.ops.support.fallback import mapped
from oxarray.simt.language import sources
from oxarray.tools import evaluate


def computed(value: Any) -> Any:
    """Evaluate a statement's value. Nothing keeps it, so it would otherwise never be computed."""
    mapped(lambda x: evaluate(x) if isinstance(x, ndarray) else x, value)
    return value


def finished(value: Any) -> Any:
    synchronize()  # which evaluates `value` too, as it is alive
    return value


class _Timed(ast.NodeTransformer):
    """Makes the statements of `%time` and `%timeit` end when their work does."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.copy_location(ast.Expr(hook_call(computed, node, node.value)), node)

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef

    def visit_Module(self, node: ast.Module) -> ast.AST:
        if node.body:
            end = node.body[-1]
            value = node.body.pop().value if isinstance(end, ast.Expr) else ast.Constant(None)  # type: ignore[attr-defined]
            self.generic_visit(node)
            node.body.append(ast.copy_location(ast.Expr(hook_call(finished, end, value)), end))
        return ast.fix_missing_locations(node)


def _timing(shell: Any, magic: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(magic)
    def call(*args: Any, **kwargs: Any) -> Any:
        synchronize()
        shell.ast_transformers.append(transformer := _Timed())
        try:
            return magic(*args, **kwargs)
        finally:
            shell.ast_transformers.remove(transformer)

    return call


def _rewrite_cells(compiler: Any) -> None:
    """Both cells and magics are compiled by calling this object."""
    usual = type(compiler)

    def call(self: Any, source: Any, *args: Any, **kwargs: Any) -> CodeType:
        plain: CodeType = usual.__call__(self, source, *args, **kwargs)
        if not isinstance(source, ast.AST):
            return plain
        program.add(tree := copy.deepcopy(source), "__main__", "")
        code = rewritten(plain, tree, lambda tree: usual.__call__(self, tree, *args, **kwargs))
        sources.keep_definitions(code, source)
        return code

    compiler.__class__ = type(usual.__name__, (usual,), {"__call__": call})


def load(shell: Any) -> None:
    if user_code.directory is not None:
        return
    user_code.directory = Path.cwd().resolve()
    program.is_open = True  # to the cells that are still to come
    install_hooks()
    _rewrite_cells(shell.compile)
    for kind in ("line", "cell"):
        for name in ("time", "timeit"):
            shell.magics_manager.magics[kind][name] = _timing(shell, shell.find_magic(name, kind))
    for name, value in list(shell.user_ns.items()):  # what earlier cells have imported
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] == np.__name__:
            shell.user_ns[name] = counterpart(value, value.__name__, ())
        elif isinstance(value, ModuleType):
            shell.user_ns[name] = with_device_versions(value)
