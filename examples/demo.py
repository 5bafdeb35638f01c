"""Run the same programs under NumPy and under oxarray, check that they agree, and print the times."""

from __future__ import annotations

import argparse
import itertools
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
from programs import classify, simulate_wave

import oxarray

TOLERANCE = 1e-3  # of the largest value: float32 rounding builds up over the time steps

Program = Callable[[], Any]


def wave(np: Any, side: int, steps: int) -> Program:
    return partial(simulate_wave, np, side, steps)


def network(np: Any, batch: int, width: int) -> Program:
    generator = numpy.random.default_rng(0)

    def normal(*shape: int, scale: float = 1.0) -> Any:
        return np.asarray(scale * generator.standard_normal(shape, dtype=numpy.float32))

    layers = [
        (normal(inputs, outputs, scale=(2 / inputs) ** 0.5), normal(outputs, scale=0.1))
        for inputs, outputs in itertools.pairwise([784, width, width, 10])
    ]
    return partial(classify, np, normal(batch, 784), layers)


def timed(program: Program) -> tuple[numpy.ndarray, float]:
    oxarray.synchronize()
    start = time.perf_counter()
    result = numpy.asarray(program())  # oxarray is lazy: the copy to the host waits for all of its work
    return result, time.perf_counter() - start


def compare(title: str, prepare: Callable[[Any], Program]) -> bool:
    print(f"\n{title}", flush=True)
    expected, numpy_seconds = timed(prepare(numpy))
    print(f"  NumPy    {numpy_seconds * 1e3:9.1f} ms", flush=True)

    program = prepare(oxarray)
    with oxarray.options(fallback="raise"):  # so that none of oxarray's time is NumPy's in disguise
        first, first_seconds = timed(program)
        second, seconds = timed(program)
    speed = f"{numpy_seconds / seconds:.1f}x NumPy's speed"
    print(f"  oxarray  {seconds * 1e3:9.1f} ms   {speed} (first run: {first_seconds * 1e3:.0f} ms)")

    difference = numpy.abs(numpy.stack([first, second]) - expected).max() / numpy.abs(expected).max()
    agree = bool(difference <= TOLERANCE) and second.dtype == expected.dtype
    print(f"  The results {'agree' if agree else 'DIFFER'}: {difference:.1e} of the largest value apart.")
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="use tiny sizes, as a quick check")
    side, steps, batch, width = (96, 20, 16, 32) if parser.parse_args().small else (2048, 120, 4096, 2048)

    device = oxarray.empty(0).device
    print(f"oxarray runs on {device} ({device.model}).")
    print("It runs each program twice. The first run also compiles kernels, or loads them from the disk.")
    print("Times include copying the result to the host, but not making the network's weights and inputs.")
    programs = {
        f"Wave simulation: {side} x {side} cells, {steps} steps": partial(wave, side=side, steps=steps),
        f"Neural network: {batch} images through layers of {width}, {width} and 10": partial(
            network, batch=batch, width=width
        ),
    }
    agreements = [compare(title, prepare) for title, prepare in programs.items()]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
