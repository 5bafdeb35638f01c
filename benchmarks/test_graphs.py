"""A replayed graph of 100 small kernels, beside issuing them."""

import oxarray as ox

KERNELS = 100


def test_a_replay(record):
    issued, replayed = (ox.random.default_rng(0).random(1024, dtype="float32") for _ in range(2))

    def step(u):
        for _ in range(KERNELS):
            u *= 0.999
            ox.evaluate(u)  # or they would all fuse

    ox.evaluate(issued)
    with ox.Graph() as graph:
        step(replayed)
    with ox.profile() as profile:
        step(issued)
    graph.replay()
    assert profile.launches == KERNELS and ox.array_equal(issued, replayed)

    plain, seconds = ox.timeit(step, issued), ox.timeit(graph.replay)
    record(graph.replay, seconds, {"issued us": plain * 1e6, "speed-up": plain / seconds})
