"""Which expressions of a program may hold something from a library: a flow-insensitive taint analysis.

It only decides where a check is worth its time. Attributes, methods and functions go by their bare names.
"""

from __future__ import annotations

import ast
import builtins
import collections
import importlib.util
import io
import random
import re
import sys
from collections.abc import Iterable, Iterator
from enum import IntEnum
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from oxarray.cli.run.origins import is_standard, user_code

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
# A scope, or a module's name, with a variable; or "." with an attribute; or "()" with a function's result.
Key: TypeAlias = tuple[Any, str]


class Taint(IntEnum):
    NONE = 0
    ARITHMETIC = 1  # computed from a library's value, and so most likely a number
    NAMED = 2  # a library's module, function or constant
    DIRECT = 3  # what a call into a library has given


_STANDARD_SOURCES = ("ctypes", "importlib", "pickle", "shelve")  # they too give out libraries' objects
_PASS_THROUGH = {"enumerate", "zip", "sorted", "reversed", "list", "tuple", "dict", "next", "iter", "getattr"}
_PASS_THROUGH |= {"map", "filter", "sum", "partial", "vars", "set", "deque", "staticmethod", "field"}
_READERS = {"print", "len", "range", "int", "float", "str", "repr", "abs", "round", "format", "isinstance"}
_READERS |= {"enumerate", "zip", "list", "tuple", "append", "extend", "min", "max", "sum", "type"}
_CALLERS = {"map", "starmap", "imap", "imap_unordered", "map_async", "starmap_async", "apply", "apply_async"}
_CALLERS |= {"filter", "reduce", "submit", "to_thread", "Thread", "Process"}
_ARRAY_ACCESSORS = ("values", "data", "to_numpy", "toarray")
_PLAIN_ATTRIBUTES = ("shape", "size", "ndim", "dtype")
_STANDARD_TYPES = (list, dict, set, str, bytes, int, collections.deque, collections.Counter, random.Random)
_STANDARD_METHODS = {
    name
    for kind in (*_STANDARD_TYPES, io.TextIOWrapper, re.Pattern, re.Match, np.ndarray)
    for name in dir(kind)
} - {"write"}


class Scope:
    def __init__(self, node: ast.AST, parent: Scope | None, module: str) -> None:
        self.node, self.parent, self.module = node, parent, module
        self.names: set[str] = set()

    def key(self, name: str) -> Key:
        scope: Scope = self
        while scope.parent is not None:
            if name in scope.names and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope, name
            scope = scope.parent
        return self.module, name


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of one scope, with those of its comprehensions."""
    waiting = list(node.body if isinstance(node.body, list) else [node.body])  # type: ignore[attr-defined]
    while waiting:
        yield (child := waiting.pop())
        if isinstance(child, ast.ClassDef):
            waiting += [*child.decorator_list, *child.bases]
        elif isinstance(child, Function):
            waiting += [*getattr(child, "decorator_list", ()), child.args]
        else:
            waiting += ast.iter_child_nodes(child)


def _parameters(function: Function) -> list[str]:
    args = function.args
    return [x.arg for x in (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg) if x]


def _users_spec(module: str) -> ModuleSpec | None:
    """Found without importing anything."""
    spec, parts = None, module.split(".")
    for count in range(1, len(parts) + 1):
        path = None if spec is None else list(spec.submodule_search_locations or ())
        if (spec := PathFinder.find_spec(parts[count - 1], path)) is None:
            return None
    assert spec is not None
    file = spec.origin or f"{next(iter(spec.submodule_search_locations or ['']))}/__init__.py"
    return spec if file.endswith(".py") and file in user_code else None


class Program:
    """The user's modules that have been seen so far."""

    def __init__(self) -> None:
        self.scopes: dict[ast.AST, Scope] = {}
        self.trees: dict[str, tuple[bytes, ast.Module]] = {}  # by file, until they are imported
        self.imports_sparse = False  # whose matrices multiply by `*`
        self.is_open = False  # a library's value may go where the analysis cannot follow it
        self._seen: set[str] = set()
        self._taints: dict[Key, Taint] = {}
        self._flows: list[tuple[Key, ast.AST | Key, Scope]] = []
        self._calls: list[tuple[ast.Call, Scope]] = []
        # Each with whether it is a method.
        self._functions: dict[str, list[tuple[Scope, bool]]] = collections.defaultdict(list)
        self._members: set[str] = set()  # the functions of a class or a module
        self._attributes: set[str] = set()  # that are assigned
        self._assigned: set[Key] = set()  # by anything but a definition or an import
        self._defined: set[Key] = set()  # as a function, a class, or an import that is no library's
        self._classes: set[Key] = set()
        self._arrays: set[Key] = {(".", name) for name in _ARRAY_ACCESSORS}  # what may come from NumPy
        self._modules: dict[Key, str] = {}
        self._stars: dict[str, list[str]] = collections.defaultdict(list)

    def add(self, tree: ast.AST, module: str, package: str) -> None:
        self._seen.add(module)
        self._read(Scope(tree, None, module), package)
        self._propagate()
        self.is_open = self.is_open or any(self._loses_taint(call, scope) for call, scope in self._calls)

    def _read(self, scope: Scope, package: str) -> None:
        self.scopes[scope.node] = scope
        nodes = list(_own_nodes(scope.node))
        scope.names.update(_parameters(scope.node) if isinstance(scope.node, Function) else ())
        self._assigned.update((scope, name) for name in scope.names)
        for node in nodes:
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                scope.names.add(node.id)
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.alias)):
                scope.names.add(getattr(node, "asname", None) or node.name.partition(".")[0])
        for node in nodes:
            if isinstance(node, (ast.Global, ast.Nonlocal)):
                scope.names.difference_update(node.names)
        for node in nodes:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self._read_import(node, scope, package)
            elif isinstance(node, Function | ast.ClassDef):
                self._read_definition(node, scope, package)
            else:
                self._read_flow(node, scope)

    def _read_import(self, node: ast.Import | ast.ImportFrom, scope: Scope, package: str) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module, name = alias.name, alias.asname or alias.name.partition(".")[0]
            elif node.level > len(package.split(".")) * bool(package):
                continue
            else:
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                name = alias.asname or alias.name
            key, top = scope.key(name), module.partition(".")[0]
            self.imports_sparse |= f"{module}.{alias.name}".startswith("scipy.sparse")
            if top in ("numpy", "oxarray"):
                self._arrays.add(key)
            is_users = self._follow(module)
            if (
                not is_users
                and top not in ("numpy", "oxarray")
                and (not is_standard(top) or top in _STANDARD_SOURCES)
            ):
                self._taints[key] = Taint.NAMED
            elif not is_users:
                self._defined.add(key)
            elif isinstance(node, ast.Import):
                self._modules[key] = module if alias.asname else top
            elif name == "*":
                self._stars[scope.module].append(module)
            elif self._follow(f"{module}.{alias.name}"):
                self._modules[key] = f"{module}.{alias.name}"
            else:
                self._flows.append((key, (module, alias.name), scope))
                self._defined.add(key)

    def _follow(self, module: str) -> bool:
        """Read a module if it is the user's, and say whether it is."""
        if module in self._seen:
            return True
        if module in sys.builtin_module_names or (spec := _users_spec(module)) is None:
            return False
        self._seen.add(module)
        try:
            tree = ast.parse(source := Path(spec.origin or "").read_bytes())
        except (OSError, SyntaxError, ValueError):  # which importing it will report
            return True
        self.trees[str(spec.origin)] = source, tree
        is_package = spec.submodule_search_locations is not None
        self._read(Scope(tree, None, module), module if is_package else module.rpartition(".")[0])
        return True

    def _read_definition(self, node: Function | ast.ClassDef, scope: Scope, package: str) -> None:
        inner = Scope(node, scope, scope.module)
        self._read(inner, package)
        if isinstance(node, Function):
            args = node.args
            named = (*args.posonlyargs, *args.args)[::-1], args.kwonlyargs
            defaults = [*zip(named[0], args.defaults[::-1]), *zip(named[1], args.kw_defaults)]
            self._flows += [((inner, name.arg), value, scope) for name, value in defaults if value]
        if isinstance(node, ast.Lambda):
            return
        key, owner = scope.key(node.name), scope.node
        self._defined.add(key)
        self._flows += [(key, x, scope) for x in (*node.decorator_list, *getattr(node, "bases", ()))]
        if isinstance(node, ast.ClassDef):
            self._classes.add(key)
            return
        if scope.parent is None or isinstance(owner, ast.ClassDef):
            self._members.add(node.name)
        self._functions[node.name].append((inner, isinstance(owner, ast.ClassDef)))
        if isinstance(owner, ast.ClassDef) and scope.parent and _parameters(node):
            self._flows.append(((inner, _parameters(node)[0]), scope.parent.key(owner.name), scope))
            if node.name == "__init__":
                self._functions[owner.name].append((inner, True))
            if node.decorator_list:  # perhaps a property
                self._flows.append(((".", node.name), ("()", node.name), scope))

    def _read_flow(self, node: ast.AST, scope: Scope) -> None:
        match node:
            case ast.Name(name, ast.Store()):
                self._assigned.add(scope.key(name))
            case ast.Assign(targets, value):
                for target in targets:
                    self._bind(target, value, scope)
            case ast.AugAssign(target, _, value):
                self._bind(target, ast.UnaryOp(ast.UAdd(), value), scope)
            case (
                ast.AnnAssign(target, _, ast.expr() as value)
                | ast.NamedExpr(target, value)
                | ast.For(target, value)
                | ast.AsyncFor(target, value)
                | ast.comprehension(target, value)
                | ast.withitem(value, ast.expr() as target)
            ):
                self._bind(target, value, scope)
            case ast.Match(value, cases):
                for part in (part for case in cases for part in ast.walk(case.pattern)):
                    if captured := getattr(part, "name", None):
                        self._bind(ast.Name(captured), value, scope)
            case ast.Return(ast.expr() as value) | ast.Yield(ast.expr() as value) | ast.YieldFrom(value):
                self._flows.append((("()", getattr(scope.node, "name", "")), value, scope))
            case ast.Call(function, args):
                self._calls.append((node, scope))
                if isinstance(function, ast.Attribute) and function.attr in ("append", "extend") and args:
                    self._bind(ast.Subscript(function.value, args[0]), args[0], scope)

    def _bind(self, target: ast.expr, value: ast.expr, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                self._flows.append((scope.key(name), value, scope))
                if isinstance(scope.node, ast.ClassDef):
                    self._flows.append(((".", name), value, scope))
            case ast.Attribute(_, name):
                self._attributes.add(name)
                self._flows.append(((".", name), value, scope))
            case ast.Subscript(container) if not isinstance(value, (ast.BinOp, ast.UnaryOp)):
                self._bind(container, value, scope)
            case ast.Starred(inner):
                self._bind(inner, value, scope)
            case ast.Tuple(items) | ast.List(items):
                is_paired = isinstance(value, ast.Tuple) and len(value.elts) == len(items)
                for item, source in zip(items, value.elts if is_paired else [value] * len(items)):  # type: ignore[attr-defined]
                    self._bind(item, source, scope)

    def _argument_flows(self) -> Iterator[tuple[Key, ast.AST, Scope]]:
        for call, scope in self._calls:
            for inner, is_method in self._functions.get(_last_name(call.func), ()):
                names = _parameters(inner.node)[is_method:]  # type: ignore[arg-type]
                given = [*zip(names, call.args), *((x.arg, x.value) for x in call.keywords if x.arg in names)]
                yield from (((inner, str(name)), value, scope) for name, value in given)

    def _loses_taint(self, call: ast.Call, scope: Scope) -> bool:
        """Whether it may hand a library's value to the user's code, by a way that has no flow."""
        values = [*call.args, *(keyword.value for keyword in call.keywords)]
        if self._most(values, scope) < Taint.NAMED or self.taint(call.func, scope):
            return False
        if functions := self._functions.get(name := _last_name(call.func)):
            is_spread = any(isinstance(x, ast.Starred) for x in call.args) or not all(
                keyword.arg for keyword in call.keywords
            )
            signatures = [inner.node.args for inner, _ in functions]  # type: ignore[attr-defined]
            return is_spread or any(each.vararg or each.kwarg for each in signatures)
        is_numpys = isinstance(call.func, ast.Attribute) and hasattr(np, name) and name != "vectorize"
        return not (is_numpys or name in _READERS)

    def _propagate(self) -> None:
        flows, has_changed = [*self._flows, *self._argument_flows()], True
        while has_changed:
            has_changed = False
            for key, source, scope in flows:
                taint = self._taint_of(source) if isinstance(source, tuple) else self.taint(source, scope)
                if taint > self._taints.get(key, Taint.NONE):
                    self._taints[key], has_changed = taint, True
                if key not in self._arrays and self.may_be_array(source, scope):
                    self._arrays.add(key)
                    has_changed = True

    def may_be_array(self, source: ast.AST | Key, scope: Scope) -> bool:
        """Whether anything in it comes from NumPy. Arithmetic on plain numbers is then left as it is."""
        if isinstance(source, tuple):
            return source in self._arrays
        for node in ast.walk(source):
            match node:
                case ast.Name(name) if not self._arrays.isdisjoint([scope.key(name), (scope.module, "*")]):
                    return True
                case ast.Attribute(_, name) if (".", name) in self._arrays:
                    return True
                case ast.Call(function) if ("()", _last_name(function)) in self._arrays:
                    return True
        return False

    def _taint_of(self, key: Key) -> Taint:
        owner, name = key
        if key in self._taints or key in self._defined or key in self._assigned or hasattr(builtins, name):
            return self._taints.get(key, Taint.NONE)
        starred = [(owner, "*"), *((module, name) for module in self._stars.get(owner, ()))]
        return max(self._taints.get(each, Taint.NONE) for each in starred)

    def _most(self, nodes: Iterable[ast.AST | None], scope: Scope) -> Taint:
        return max([self.taint(node, scope) for node in nodes if node], default=Taint.NONE)

    def taint(self, node: ast.AST, scope: Scope) -> Taint:
        match node:
            case ast.Name(name):
                return self._taint_of(scope.key(name))
            case ast.Attribute(_, "ctypes"):
                return Taint.DIRECT
            case ast.Attribute(ast.Name(name), attribute) if scope.key(name) in self._modules:
                return self._taint_of((self._modules[scope.key(name)], attribute))
            case ast.Attribute(value, name) if name not in _PLAIN_ATTRIBUTES and not self._is_import(
                value, scope
            ):
                return max(self.taint(value, scope), self._taints.get((".", name), Taint.NONE))
            case ast.Call(function, args, keywords):
                return self._taint_of_call(function, [*args, *(x.value for x in keywords)], scope)
            case ast.Subscript(value) | ast.Starred(value) | ast.Await(value) | ast.NamedExpr(_, value):
                return self.taint(value, scope)
            case ast.BinOp() | ast.UnaryOp() | ast.Compare():
                return min(self._most(ast.iter_child_nodes(node), scope), Taint.ARITHMETIC)
            case (
                ast.Tuple(items)
                | ast.List(items)
                | ast.Set(items)
                | ast.BoolOp(_, items)
                | ast.Dict(_, items)
            ):
                return self._most(items, scope)
            case ast.Lambda(_, body) if node in self.scopes:
                return self.taint(body, self.scopes[node])
            case ast.IfExp(_, first, second):
                return self._most((first, second), scope)
            case ast.ListComp(item) | ast.GeneratorExp(item) | ast.DictComp(_, item):
                return self.taint(item, scope)
        return Taint.NONE

    def _taint_of_call(self, function: ast.expr, args: list[ast.expr], scope: Scope) -> Taint:
        name = _last_name(function)
        if name in ("memoryview", "load_library"):
            return Taint.DIRECT
        if name == "super" and isinstance(scope.node, Function):
            return self._most([ast.Name(each) for each in _parameters(scope.node)[:1]], scope)
        passed = self._most(args, scope) if name in _PASS_THROUGH else Taint.NONE
        is_users = not (isinstance(function, ast.Attribute) and self._is_import(function.value, scope))
        returned = self._taints.get(("()", name), Taint.NONE) if is_users else Taint.NONE
        called = self.taint(function, scope)
        return max(Taint.DIRECT if called is Taint.NAMED else called, passed, returned)

    def _is_import(self, node: ast.expr, scope: Scope) -> bool:
        """Whether it is a dotted name that starts with something defined, and not assigned or tainted."""
        while isinstance(node, ast.Attribute):
            node = node.value
        if not isinstance(node, ast.Name):
            return False
        key = scope.key(node.id)
        return (
            key in self._defined
            and key not in self._assigned
            and key not in self._classes
            and key not in self._taints
            and node.id not in self._functions
        )

    def is_handed_a_function(self, call: ast.Call) -> bool:
        """Whether it may be one of the standard library's ways to have a function called."""
        return (name := _last_name(call.func)) in _CALLERS and name not in self._functions

    def is_likely_own(self, function: ast.expr, scope: Scope) -> bool:
        """Whether, taint aside, a call of this goes to the user's code, the standard library or oxarray."""
        if isinstance(function, ast.Name):
            key = scope.key(function.id)
            return not self._taint_of(key) and not (self.is_open and key in self._assigned)
        if not isinstance(function, ast.Attribute):
            return isinstance(function, ast.Lambda) or not (self.is_open or self.taint(function, scope))
        name = function.attr
        if name in self._attributes and not (self.is_open or self.taint(function, scope)):
            return True
        return name in _STANDARD_METHODS or name in self._members or self._is_import(function.value, scope)


def _last_name(function: ast.expr) -> str:
    return function.id if isinstance(function, ast.Name) else getattr(function, "attr", "")


program = Program()
