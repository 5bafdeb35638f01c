"""Imported GPU memory goes back to its library only after our queued work, on the model of the driver."""

import numpy as np
import pytest

import oxarray as ox
from oxarray.device.cuda import foreign_memory
from oxarray.ops.exchange import capsules
from tests.support.exchange_tools import Described, sample


class Memory:
    """Reused by its library as soon as it is handed back. The model's GPU can read host memory."""

    def __init__(self, freed):
        self.data, self.freed = sample(), freed

    def __del__(self):
        self.data[...] = -1
        self.freed.append(self.data)


class ByDlpack:
    def __init__(self, memory):
        self.memory = memory

    def __dlpack_device__(self):
        return capsules.CUDA, 0

    def __dlpack__(self, **options):
        data = self.memory.data
        seen = ox.asarray(data, device="cpu")._layout
        return capsules.pack(capsules.Tensor(data.ctypes.data, seen, (2, 0), False, self.memory), True, False)


def by_interface(memory):
    return Described(memory.data.__array_interface__, memory)


each_protocol = pytest.mark.parametrize("wrap", [ByDlpack, by_interface])


@each_protocol
@pytest.mark.parametrize("is_on_a_stream", [False, True])
@pytest.mark.parametrize("wait", [lambda y: y.get(), lambda y: ox.synchronize()])
def test_it_is_kept_while_a_kernel_is_queued_and_freed_by_the_next_wait(model, wrap, is_on_a_stream, wait):
    freed, stream = [], ox.Stream() if is_on_a_stream else ox.Stream.current()
    x = ox.asarray(wrap(Memory(freed)))
    with stream:
        doubled = x * 2
    del x
    assert not freed
    wait(doubled)
    assert len(freed) == 1
    np.testing.assert_array_equal(doubled.get(), sample() * 2)


@each_protocol
def test_it_is_freed_at_once_if_the_gpu_is_idle(model, wrap):
    freed = []
    assert ox.asarray(wrap(Memory(freed))).sum().item() == sample().sum()
    assert len(freed) == 1


def test_it_is_freed_at_once_if_its_library_works_on_our_stream(model, monkeypatch):
    monkeypatch.setattr(capsules, "current_stream_of", lambda *producer: 0)
    freed = []
    ox.evaluate(ox.asarray(ByDlpack(Memory(freed))) * 2)
    assert len(freed) == 1 and not model.stream.is_done()


def test_a_loop_that_never_waits_holds_a_bounded_amount(model, monkeypatch):
    monkeypatch.setattr(foreign_memory, "MAX_HELD_BYTES", 8 << 20)
    freed = []
    results = [ox.asarray(ByDlpack(Memory(freed))) + step for step in range(10)]
    assert len(freed) == 7
    assert [each[0, 1].item() for each in results] == list(range(1, 11))
