"""What oxarray adds to NumPy's names: control over laziness, and ways to see what it does."""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ParamSpec

from oxarray.arrays.ndarray import ndarray
from oxarray.base import activity, settings
from oxarray.base.decorators import BlockOrDecorator
from oxarray.codegen.kernel import map_leaves
from oxarray.device.registry import get_device
from oxarray.fusion import control, scheduler
from oxarray.kernels.launch import Launch
from oxarray.kernels.program import Program

P = ParamSpec("P")


def _arrays_in(value: object) -> Iterator[ndarray]:
    if isinstance(value, ndarray):
        yield value
    elif isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(item)


def evaluate(*arrays: object) -> None:
    """Launch the kernels that these arrays still need, without waiting for them.

    Operations are only recorded until a value is read, so this decides when work starts and where fusion
    ends. It never changes a result. `synchronize` evaluates every array, and waits.

    Parameters
    ----------
    *arrays
        Arrays, or tuples, lists and dicts that hold them. Anything else is ignored.

    Examples
    --------
    >>> y = ox.arange(1e6) * 2
    >>> len(ox.explain(y))
    1
    >>> ox.evaluate(y)
    >>> len(ox.explain(y))
    0
    """
    views: Any = arrays if len(arrays) == 1 and isinstance(arrays[0], ndarray) else _arrays_in(arrays)
    scheduler.evaluate(views)


def options(**changes: Any) -> BlockOrDecorator:
    """Change options for this thread or asyncio task, until the `with` block ends.

    The process's defaults come from the environment: `OXARRAY_DEVICE`, `OXARRAY_FUSION` and so on. An
    operation uses the options that were in force when it was called, whenever it is evaluated.

    As a decorator, it holds while the code of a function, a coroutine or a generator runs.

    Parameters
    ----------
    device : "cuda", "cuda:N", "cpu", "sim" or a device
        Where new arrays are made. The default is the GPU if there is one, and otherwise "cpu".
    fusion : bool, default True
        False launches each operation at once.
    fast_math : bool, default False
        True allows FMA contraction and approximate division.
    matmul_precision : "float32" (default), "tf32" or "fma"
        How a GPU multiplies float32 matrices: to full accuracy, on tensor cores where that is faster; with
        operands that keep at least 11 significant bits; or by plain fused multiply-adds only.
    fallback : "warn" (default), "allow" or "raise"
        What happens when a call has to run in NumPy on the host. Only a GPU warns.
    random : "device" (default) or "numpy"
        "numpy" draws NumPy's own numbers, on the host.
    placement : "auto" (default) or "device"
        "auto" keeps small arrays on the host, and has NumPy compute on them. "device" never does.
    scalars : "device" (default) or "host"
        "host" makes `a[i]` and `a.sum()` real NumPy scalars, and waits for each.

    Raises
    ------
    TypeError, ValueError
        For an unknown option, and for a value that an option does not have.

    Examples
    --------
    >>> with ox.options(device="cpu", scalars="host"):
    ...     total = ox.arange(4.0).sum()
    >>> type(total)
    <class 'numpy.float64'>
    """
    return BlockOrDecorator(lambda: _with_options(**changes))


@contextmanager
def _with_options(**changes: Any) -> Iterator[None]:
    if changes.get("device") is not None:
        changes["device"] = get_device(changes["device"])
    with settings.overridden(**changes):
        yield


class Timing(float):
    """Seconds. `where` says where the work ran: "host", "device", "host and device" or "nowhere"."""

    where = ""

    def __repr__(self) -> str:
        return f"{self}  # seconds; where: {self.where}"

    def __str__(self) -> str:
        return str(float(self))


def timeit(function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> Timing:
    """The seconds that one call takes, with its results evaluated and the device's work included.

    A result that nobody keeps is never computed, so `%timeit a @ b` times nothing. This warms up, which
    compiles the kernels, then times seven rounds of calls made back to back, and takes the median.

    Parameters
    ----------
    function : callable
        It is called many times. What it returns and what it updates are both evaluated.
    *args, **kwargs
        Its arguments.

    Returns
    -------
    float
        With the attribute `where`: "host", "device", "host and device", or "nowhere" if there was no work.

    Examples
    --------
    >>> x = ox.ones(1_000_000)
    >>> seconds = ox.timeit(lambda: ox.sqrt(x).sum())
    >>> ox.timeit(ox.sum, x, axis=0).where
    'device'
    """

    def seconds_per_call(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            evaluate(function(*args, **kwargs))
            control.evaluate_everything()  # what it updated, rather than returned
        control.wait()
        return (time.perf_counter() - start) / calls

    control.synchronize()
    seconds_per_call(2)  # compiles; a value that is stored only when it is used again needs the second
    calls = max(1, min(int(0.02 / seconds_per_call(2)), 1000))
    seconds = Timing(statistics.median(seconds_per_call(calls) for _ in range(7)))
    with profile() as last:
        seconds_per_call(1)
    places = {"host": last.host_operations + last.fallbacks, "device": last.launches}
    seconds.where = " and ".join(place for place, count in places.items() if count) or "nowhere"
    return seconds


def _callers_line(kind: activity.Kind) -> str:
    """A kernel is the work of many lines, and is launched at yet another."""
    if kind in ("launch", "compile"):
        return ""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("oxarray", "contextlib"):
        frame = frame.f_back
    return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


class profile:
    """Counts and times what a `with` block launches, compiles, transfers and leaves to NumPy, on any thread.

    Entering and leaving evaluate what is pending, so the block is charged for exactly its own work. It
    prints as a table, with the longest time first. Transfers and work on the host show their line.

    Attributes
    ----------
    launches, compiles : int
        How many kernels were launched, and how many had to be compiled.
    transfers : int
        How many copies went between the host and a device.
    fallbacks : int
        How many calls had no device version, and had their arrays copied to NumPy and back.
    host_operations : int
        How many calls ran in NumPy because their arrays were small and on the host.

    Examples
    --------
    >>> x = ox.ones(1_000_000)
    >>> with ox.profile() as p:
    ...     y = ox.exp(x) * 2 + 1
    >>> p.launches, p.transfers, p.fallbacks
    (1, 0, 0)
    """

    def __init__(self) -> None:
        self._log = activity.Log(_callers_line)

    def __enter__(self) -> profile:
        control.evaluate_everything()
        activity.logs.append(self._log)
        return self

    def __exit__(self, error_type: object, *details: object) -> None:
        try:
            if error_type is None:
                control.evaluate_everything()
        finally:
            activity.logs[:] = [log for log in activity.logs if log is not self._log]

    @property
    def launches(self) -> int:
        return self._log.count("launch")

    @property
    def compiles(self) -> int:
        return self._log.count("compile")

    @property
    def transfers(self) -> int:
        return self._log.count("transfer")

    @property
    def fallbacks(self) -> int:
        return self._log.count("fallback")

    @property
    def host_operations(self) -> int:
        return self._log.count("host")

    def __repr__(self) -> str:
        return tabulated(self._log)


def tabulated(totals: Iterable[activity.Total]) -> str:
    """A table with the longest time first."""
    rows = sorted(totals, key=lambda total: -total.seconds)
    width = max([len(row.name) for row in rows] + [len("name")])
    where = "where" if any(row.place for row in rows) else ""
    lines = [f"{'what':<8}  {'name':<{width}}  {'count':>7}  {'total ms':>10}  {'mean us':>10}  {where}"]
    for row in rows:
        figures = f"{row.count:>7}  {row.seconds * 1e3:>10.3f}  {row.seconds / row.count * 1e6:>10.1f}"
        lines.append(f"{row.kind:<8}  {row.name:<{width}}  {figures}  {row.place}")
    return "\n".join(map(str.rstrip, lines))


@dataclass(frozen=True, repr=False)
class ExplainedKernel:
    """One launch. Its code is generated when it is asked for."""

    _launch: Launch

    @property
    def name(self) -> str:
        return self._launch.kernel.name

    @property
    def source(self) -> str:
        """The fused expression, and the Python template that it is built into."""
        return self._launch.source()

    @property
    def llvm_ir(self) -> str:
        return self._launch.llvm_ir()

    @property
    def ptx(self) -> str | None:
        """None on `cpu`. On `sim`, what the same kernel would be on a GPU."""
        return self._launch.ptx()

    def __repr__(self) -> str:
        return f"{self.name}: {self._launch.blocks} block(s) of {self._launch.kernel.threads} thread(s)"


def _operations(launch: Launch) -> str:
    """Those of the expression that a kernel computes, such as "multiply x2, add, sum"."""
    leaves: list[object] = []
    map_leaves(leaves.append, launch.kernel.arguments)
    names = Counter(
        {"cast": f"cast to {step.type}", "product": "matmul"}.get(step.kind, step.name)
        for program in leaves
        if isinstance(program, Program)
        for step in program.steps
    )
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in names.items() if name)


class Explanation(tuple[ExplainedKernel, ...]):
    """A tuple of kernels, which prints as a table of what each fuses."""

    def __repr__(self) -> str:
        width = max([len(kernel.name) for kernel in self] + [len("kernel")])
        rows = [(x.name, x._launch.blocks, x._launch.kernel.threads, _operations(x._launch)) for x in self]
        lines = [
            f"{name:<{width}}  {blocks:>6}  {threads:>7}  {fused}".rstrip()
            for name, blocks, threads, fused in [("kernel", "blocks", "threads", "fuses"), *rows]
        ]
        return "\n".join(lines) if self else "no kernel to launch"


def explain(x: ndarray) -> Explanation:
    """The kernels that evaluating `x` would launch. Nothing is evaluated.

    Work on small arrays is done at once, on the host, unless the option `placement` is "device".

    Returns
    -------
    Explanation
        A tuple with an item for each launch, in order, which prints as a table. Each item has a `name`,
        and its code as `source`, `llvm_ir` and `ptx`.

    Examples
    --------
    >>> x = ox.asarray(range(1_000_000), dtype=float).reshape(1000, 1000)
    >>> kernels = ox.explain(ox.sqrt(x * x + 1).sum(axis=1))
    >>> print(kernels)
    kernel                        blocks  threads  fuses
    reduce_multiply_add_sqrt_sum  ...  multiply, add, sqrt, sum
    >>> "sqrt(" in kernels[0].source
    True
    """
    if not isinstance(x, ndarray):
        raise TypeError(f"explain() takes an oxarray array, not {type(x).__name__}")
    return Explanation(map(ExplainedKernel, control.launches_for(x)))
