"""A million operations over ten thousand shapes, with the memory that is held along the way.

python -m benchmarks.leak
"""

import gc
import os
import random
from pathlib import Path

import oxarray as ox

SHAPES, ROUNDS, OPERATIONS_A_STEP = 10_000, 5, 10
STEPS_A_SHAPE = 2  # fewer plans are kept than there are shapes, so one step makes plans and one reuses them
MB = 1e6


def step(shape):
    x = ox.arange(shape[0] * shape[1], dtype="float32").reshape(shape)
    x[1:] += ox.sqrt(x[:-1] + 1)
    return float((x - 1).max())


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main():
    shapes = [(2 + number // 100, 1 + number % 100) for number in range(SHAPES)]
    print("operations  host MB  device MB used  cached")
    for done in range(1, ROUNDS + 1):
        random.Random(done).shuffle(shapes)
        for shape in shapes:
            for _ in range(STEPS_A_SHAPE):
                step(shape)
        gc.collect()
        used, cached, *_ = ox.get_device().memory_info()
        operations = done * SHAPES * STEPS_A_SHAPE * OPERATIONS_A_STEP
        print(f"{operations:>10,}  {resident_bytes() / MB:7.1f}  {used / MB:14.1f}  {cached / MB:6.1f}")


if __name__ == "__main__":
    main()
