"""`options` and `fuse` as decorators hold while the function's code runs, and only then."""

import asyncio
import inspect
import weakref

import pytest

import oxarray as ox
from oxarray.base.settings import scope

DECORATORS = {
    "options": (ox.options(fast_math=True), lambda: scope().options.fast_math),
    "fuse": (ox.fuse, lambda: scope().is_fusing),
    "fuse()": (ox.fuse(), lambda: scope().is_fusing),
}
each_decorator = pytest.mark.parametrize(("decorator", "is_on"), DECORATORS.values(), ids=DECORATORS)


@each_decorator
def test_a_function(decorator, is_on):
    @decorator
    def function(depth):
        return is_on() and (not depth or function(depth - 1)) and is_on()

    assert function(2) and not is_on()
    assert function.__name__ == "function"


@each_decorator
def test_a_coroutine(decorator, is_on):
    @decorator
    async def inside(steps):
        return [await asyncio.sleep(0) or is_on() for _ in range(steps)]

    async def outside():
        return [await asyncio.sleep(0) or is_on() for _ in range(2)]

    async def main():
        return await asyncio.gather(inside(1), inside(3), outside()), await inside(1), is_on()

    assert inspect.iscoroutinefunction(inside)
    assert asyncio.run(main()) == ([[True], [True] * 3, [False] * 2], [True], False)


@each_decorator
def test_a_generator(decorator, is_on):
    ends = []

    @decorator
    def steps():
        try:
            sent = yield is_on()
            try:
                yield sent, is_on()
            except KeyError:
                yield "caught", is_on()
            return "result"
        finally:
            ends.append(is_on())

    assert inspect.isgeneratorfunction(steps)
    generator = steps()
    assert (next(generator), is_on()) == (True, False)
    assert generator.send(7) == (7, True)
    assert generator.throw(KeyError()) == ("caught", True)
    with pytest.raises(StopIteration, match="result"):
        next(generator)

    closed, failed = steps(), steps()
    next(closed), next(failed)
    closed.close()
    with pytest.raises(OSError):
        failed.throw(OSError())
    assert ends == [True] * 3 and not is_on()


@each_decorator
def test_an_async_generator(decorator, is_on):
    ends, unfinished = [], []

    @decorator
    async def steps():
        try:
            sent = yield is_on()
            await asyncio.sleep(0)
            try:
                yield sent, is_on()
            except KeyError:
                yield "caught", is_on()
        finally:
            await asyncio.sleep(0)
            ends.append(is_on())

    async def main():
        assert [(item, is_on()) async for item in steps()] == [(True, False), ((None, True), False)]
        generator = steps()
        await anext(generator)
        assert await generator.asend(7) == (7, True)
        assert await generator.athrow(KeyError()) == ("caught", True)
        await generator.aclose()
        for _ in range(8):  # which the loop closes as it ends, in no fixed order
            unfinished.append(steps())
            await anext(unfinished[-1])

    assert inspect.isasyncgenfunction(steps)
    asyncio.run(main())
    assert ends == [True] * 10


def test_a_generators_own_block_overrides_its_decorator():
    @ox.options(fallback="raise")
    def steps():
        with ox.options(fallback="allow"):
            yield scope().options.fallback
            yield scope().options.fallback
        yield scope().options.fallback

    before = scope().options
    assert list(steps()) == ["allow", "allow", "raise"]
    assert scope().options is before


def test_a_generator_does_not_keep_its_item_alive():
    @ox.options(fast_math=True)
    def steps():
        yield ox.ones(3)

    generator = steps()
    item = weakref.ref(next(generator))
    assert item() is None
