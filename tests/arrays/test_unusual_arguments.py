"""Arguments that few programs pass, under each placement."""

import numpy as np
import pytest

import oxarray as ox


@pytest.fixture(autouse=True, params=["auto", "device"])
def placement(request):
    with ox.options(device="cpu", placement=request.param):
        yield


@pytest.mark.parametrize("position", [np.int8(3), np.int8(-3), np.uint8(255)])
def test_flat_takes_an_integer_too_narrow_for_the_size(position):
    host = np.arange(400).reshape(20, 20).T
    x = ox.asarray(host)
    assert x.flat[position] == host.flat[position]
    x.flat[position] = host.flat[position] = -1
    assert x.tolist() == host.tolist()


def test_item_reads_a_tuple_of_one_as_a_position():
    host = np.arange(6).reshape(2, 3)
    assert ox.asarray(host).item((4,)) == host.item((4,))


@pytest.mark.parametrize("answer", [False, True, [False, True]])
def test_membership_of_an_object_that_compares_itself(answer):
    class Comparing:
        __array_ufunc__ = None

        def __eq__(self, other):
            return answer

    assert (Comparing() in ox.arange(2)) is (Comparing() in np.arange(2))


def test_a_destination_that_is_also_a_keyword_gives_its_old_values():
    x = ox.arange(6)
    ox.place(x, x > 1, vals=x)
    assert x.tolist() == [0, 1, 0, 1, 2, 3]


def test_the_method_put_takes_numpys_keywords_and_the_functions():
    x = ox.arange(4)
    x.put(indices=[0], values=[7])
    x.put([1], values=8)
    x.put(ind=[2], v=[9])
    assert x.tolist() == [7, 8, 9, 3]
    for keywords in ({}, {"v": 1, "values": 1}, {"indices": [0], "values": 1}):
        with pytest.raises(TypeError, match="once each"):
            x.put([0], **keywords)


def test_a_block_that_is_entered_again_says_so():
    block = ox.options(fusion=False)
    with block:
        pass
    with pytest.raises(TypeError, match="one `with` block"), block:
        pass


def test_pow_refuses_a_modulus():
    x = ox.arange(6)
    for operands in ((x, 2, 5), (x[3], 2, 5), (2, x, 5)):
        with pytest.raises(TypeError, match="unsupported operand"):
            pow(*operands)


@pytest.mark.parametrize("function", [ox.where, ox.clip, ox.divmod])
def test_an_elementwise_function_of_no_arguments(function):
    with pytest.raises(TypeError):
        function()
