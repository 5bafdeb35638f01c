"""Compiling the user's code with calls to `boundary` where it may meet a library."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable
from types import CodeType
from typing import Any

from oxarray.cli.run import boundary, host_work
from oxarray.cli.run.analysis import Scope, Taint, program
from oxarray.cli.run.hooks import hook_call, linked
from oxarray.cli.run.origins import user_code


def _names_in(target: ast.expr) -> list[ast.Name]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for item in target.elts for name in _names_in(item)]
    return [target] if isinstance(target, ast.Name) else []


class _Rewriter(ast.NodeTransformer):
    """Each method judges its node before its children, whose rewriting would hide their taint."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def _taint(self, node: ast.AST) -> Taint:
        return program.taint(node, self.scope)

    def _unadopted(self, node: ast.expr) -> Any:
        """For a value that goes straight back to a library, or is only subscripted."""
        new = self.visit(node)
        is_adopted = new is not node and getattr(new, "is_adoption", False)
        return new.args[0] if is_adopted else new

    def _adopted(self, node: ast.expr) -> ast.Call:
        call = hook_call(boundary.adopted, node, node)
        call.is_adoption = True  # type: ignore[attr-defined]
        return call

    def _visit_definition(self, node: Any) -> ast.AST:
        """Annotations are left alone, since they may be kept as text."""
        for place, decorator in enumerate(getattr(node, "decorator_list", ())):
            is_tainted, new = self._taint(decorator), self.visit(decorator)
            node.decorator_list[place] = hook_call(boundary.callee, decorator, new) if is_tainted else new
        if args := getattr(node, "args", None):
            args.defaults = list(map(self.visit, args.defaults))
            args.kw_defaults = [x and self.visit(x) for x in args.kw_defaults]
        outer, self.scope = self.scope, program.scopes.get(node, self.scope)
        node.body = self.visit(node.body) if isinstance(node, ast.Lambda) else self._statements(node.body)
        self.scope = outer
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda = _visit_definition

    def _statements(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return self.generic_visit(ast.Module(body, [])).body  # type: ignore[attr-defined]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is not None:
            node.target, node.value = self.visit(node.target), self.visit(node.value)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.guard = node.guard and self.visit(node.guard)
        node.body = self._statements(node.body)
        return node

    def _handed_over(self, node: ast.Call) -> dict[int | str | None, Callable[[Any], Any]]:
        """Hooks for the arguments that the standard library will call or step: the first, or `target`."""
        hook: Callable[[Any], Any]
        if isinstance(node.func, ast.Name) and node.func.id == "next":
            hook = boundary.stepped
        elif program.is_handed_a_function(node):
            hook = boundary.callee
        else:
            return {}
        given: dict[int | str | None, ast.expr] = {x.arg: x.value for x in node.keywords if x.arg == "target"}
        if node.args and not isinstance(node.args[0], ast.Starred):
            given[0] = node.args[0]
        return {place: hook for place, value in given.items() if self._taint(value) >= Taint.NAMED}

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function, is_own = node.func, program.is_likely_own(node.func, self.scope)
        is_tainted = self._taint(function)
        calls_library = is_tainted and not is_own
        is_filled = isinstance(function, ast.Attribute) and function.attr.endswith("into")  # as by `readinto`
        handed = self._handed_over(node) if not calls_library else {}
        visit = self._unadopted if calls_library else self.visit
        node.func, node.args = self._unadopted(function), list(map(visit, node.args))
        for keyword in node.keywords:
            keyword.value = visit(keyword.value)
        if 0 in handed:
            node.args[0] = hook_call(handed[0], node, node.args[0])
        for keyword in node.keywords:
            if keyword.arg in handed:
                keyword.value = hook_call(handed[keyword.arg], node, keyword.value)
        if calls_library or is_filled:
            prepared = hook_call(boundary.prepared, node, node.func, *node.args, keywords=node.keywords)
            call = ast.copy_location(ast.Call(prepared, [], []), node)
            # Python blames a method's call on the line of the method's name.
            if isinstance(function, ast.Attribute) and function.end_lineno != node.lineno:
                call.lineno = function.end_lineno or node.lineno
                call.col_offset = (function.end_col_offset or 0) - len(function.attr)
            return self._adopted(call)
        if is_tainted or not is_own:
            node.func = hook_call(boundary.callee, function, node.func)
        return self._adopted(node) if is_tainted else node

    def _visit_access(self, node: ast.Subscript | ast.Attribute) -> ast.AST:
        is_tainted, is_load = self._taint(node.value), isinstance(node.ctx, ast.Load)
        needs_proxy = isinstance(node, ast.Subscript) or isinstance(node.ctx, ast.Store)
        value = self._unadopted(node.value)
        hook = boundary.update_subject if getattr(node, "is_updated", False) else boundary.subject
        node.value = hook_call(hook, node.value, value) if is_tainted and needs_proxy else value
        if isinstance(node, ast.Subscript):
            node.slice = self.visit(node.slice)
        return self._adopted(node) if is_tainted and is_load else node

    visit_Subscript = visit_Attribute = _visit_access

    def _operand_hook(self, left: ast.expr, right: ast.expr) -> Callable[[Any], Any] | None:
        """For an operator between an array and a library's object, such as a data frame."""
        if self._taint(right) is Taint.DIRECT and program.may_be_array(left, self.scope):
            return boundary.either_operand
        if self._taint(left) and program.may_be_array(right, self.scope):
            return boundary.left_operand
        return None

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        is_product = isinstance(node.op, ast.MatMult) and self._taint(node)  # as of a sparse matrix
        hook = self._operand_hook(node.left, node.right)
        is_star_product = isinstance(node.op, ast.Mult) and program.imports_sparse  # as `spmatrix` has it
        may_be_sparse = (is_product or is_star_product) and self._taint(node.left)
        self.generic_visit(node)
        if may_be_sparse:
            node.left = hook_call(boundary.factor, node.left, node.left)
        if hook:
            node.left = hook_call(hook, node.left, node.left)
        return self._adopted(node) if is_product else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        is_rich = len(node.ops) == 1 and not isinstance(node.ops[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn))
        hook = self._operand_hook(node.left, node.comparators[0]) if is_rich else None
        self.generic_visit(node)
        if hook:
            node.left = hook_call(hook, node.left, node.left)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        is_tainted = self._taint(node.iter) >= Taint.NAMED and not node.is_async
        self.generic_visit(node)
        if is_tainted:
            node.iter = hook_call(boundary.each_adopted, node.iter, node.iter)
        return node

    def _rebindings(self, targets: list[ast.expr], hook: Callable[[Any], Any]) -> list[ast.stmt]:
        names = [name for target in targets for name in _names_in(target) if self._taint(name) >= Taint.NAMED]
        return [
            ast.copy_location(
                ast.Assign([ast.Name(x.id, ast.Store())], hook_call(hook, x, ast.Name(x.id, ast.Load()))), x
            )
            for x in names
        ]

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        unpacked = [target for target in node.targets if not isinstance(target, ast.Name)]
        after = self._rebindings(unpacked, boundary.adopted) if not isinstance(node.value, ast.Tuple) else []
        return [self.generic_visit(node), *after]  # type: ignore[list-item]

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        # For `host_work`, which cannot tell the user's calls from hooks.
        vars(node)["can_reread"] = not any(
            isinstance(x, (ast.Call, ast.Await)) for x in ast.walk(node.target)
        )
        vars(target := node.target)["is_updated"] = True
        is_checked = self._taint(target) and program.may_be_array(node.value, self.scope)
        self.generic_visit(node)
        if is_checked and isinstance(target, ast.Name):
            current = ast.copy_location(ast.Name(target.id, ast.Load()), target)
            node.value = hook_call(boundary.right_operand, node.value, current, node.value)
        return [node, *self._rebindings([target], boundary.updated)]

    def visit_For(self, node: ast.For) -> ast.AST:
        first = self._rebindings([node.target], boundary.adopted) if self._taint(node.iter) else []
        is_stepped = self._taint(node.iter) is Taint.DIRECT
        self.generic_visit(node)
        if is_stepped:
            node.iter = hook_call(boundary.stepped, node.iter, node.iter)
        node.body[:0] = first
        return node


def rewritten(plain: CodeType, tree: Any, compile_tree: Callable[[Any], CodeType]) -> CodeType:
    """The code to run in place of `plain`. Its `tree`, which `program` has read, is used up."""
    tree = _Rewriter(program.scopes[tree]).visit(tree)
    if user_code.is_profiled:
        tree = host_work.TimingRewriter().visit(tree)
    with warnings.catch_warnings(action="ignore"):  # compiling `plain` has given them
        return linked(compile_tree(ast.fix_missing_locations(tree)), plain)


def compile_module(plain: CodeType, source: str | bytes, module: str, package: str) -> CodeType:
    known, tree = program.trees.pop(plain.co_filename, (None, None))
    try:
        if known != source:
            with warnings.catch_warnings(action="ignore"):
                program.add(tree := ast.parse(source), module, package)
        return rewritten(plain, tree, lambda x: compile(x, plain.co_filename, "exec", dont_inherit=True))
    except RecursionError:  # from an expression of hundreds of terms; arrays are still lent when asked for
        return plain
