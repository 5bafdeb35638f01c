"""Starting LLVM, and optimising with it. Imported only when something has to be compiled or linked."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from llvmlite import binding

binding.initialize_all_targets()
binding.initialize_all_asmprinters()
# Without this, libdevice takes approximate square roots.
binding.set_option("oxarray", "--nvvm-reflect-add=__CUDA_PREC_SQRT=1")


class _IsFinalizing:
    __bool__ = staticmethod(sys.is_finalizing)


# llvmlite frees nothing once its atexit handler has set this flag. If it is first imported by another such
# handler, its own never runs, and its finalisers then fail while the modules are torn down.
if getattr(binding.common, "_shutting_down", None) == [False]:
    binding.common._shutting_down[0] = _IsFinalizing()


def parse(source: str, machine: Any, verify: bool = True) -> Any:
    """A module in a context of its own, whose types and constants are freed with it."""
    header = f'target triple = "{machine.triple}"\ntarget datalayout = "{machine.target_data}"\n'
    context = binding.create_context()
    module = binding.parse_assembly(header + source, context)
    module.context = context
    if verify:
        module.verify()
    return module


def _pass_builder(machine: Any, level: int, vectorize: bool = False) -> Any:
    tuning = binding.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_vectorization = tuning.slp_vectorization = vectorize
    return binding.create_pass_builder(machine, tuning)


def run_passes(module: Any, machine: Any, *names: str) -> None:
    passes = binding.create_new_module_pass_manager()
    for name in names:
        getattr(passes, f"add_{name}_pass")()
    passes.run(module, _pass_builder(machine, level=0))


def keep_only(symbols: Iterable[str], module: Any, machine: Any) -> None:
    """Delete all but these functions and what they use, which becomes internal."""
    run_passes(module, machine, "internalize")
    for symbol in symbols:
        module.get_function(symbol).linkage = "external"
    run_passes(module, machine, "global_dead_code_eliminate")


def optimize(module: Any, machine: Any, level: int, vectorize: bool) -> None:
    passes = _pass_builder(machine, level, vectorize)
    passes.getModulePassManager().run(module, passes)


def simplify(module: Any, machine: Any) -> None:
    """Inline, and run O1's function passes once. It takes half as long as `optimize` at any level but 0."""
    optimize(module, machine, level=0, vectorize=False)  # which also answers libdevice's `__nvvm_reflect`
    run_passes(module, machine, "global_dead_code_eliminate", "ipsccp", "post_order_function_attributes")
    for function in module.functions:
        if not function.is_declaration:
            passes = _pass_builder(machine, level=1)
            passes.getFunctionPassManager().run(function, passes)
