"""For `--profile`: timing the user's arithmetic on large arrays that only NumPy holds."""

from __future__ import annotations

import ast
import copy
import threading
import time
from typing import Any

import numpy as np

from oxarray.base import activity
from oxarray.cli.run.hooks import hook_call
from oxarray.fusion.placement import SMALL

_thread = threading.local()


def clock() -> float:
    return time.perf_counter()


def noticed(start: float, result: Any) -> Any:
    if isinstance(result, np.ndarray) and result.size > SMALL:
        activity.report_seconds("fallback", "arithmetic in NumPy", time.perf_counter() - start)
    return result


def before_update(operand: Any) -> Any:
    _thread.start = time.perf_counter()
    return operand


def after_update(target: Any) -> None:
    noticed(_thread.start, target)


class TimingRewriter(ast.NodeTransformer):
    def _visit_arithmetic(self, node: ast.BinOp | ast.Compare) -> ast.AST:
        is_array = any(isinstance(x, (ast.Name, ast.Call)) for x in ast.walk(node))
        return hook_call(noticed, node, hook_call(clock, node), node) if is_array else node

    visit_BinOp = visit_Compare = _visit_arithmetic

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        node.value = self.visit(node.value)
        if not getattr(node, "can_reread", False):
            return [node]
        target = copy.deepcopy(node.target)
        target.ctx, node.value = ast.Load(), hook_call(before_update, node.value, node.value)
        return [node, ast.copy_location(ast.Expr(hook_call(after_update, node, target)), node)]

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """Annotations may be kept as text, and patterns take no calls."""
        kept = {x: getattr(node, x) for x in ("annotation", "returns", "pattern") if hasattr(node, x)}
        vars(node).update(dict.fromkeys(kept))
        vars(super().generic_visit(node)).update(kept)
        return node
