"""A quick, seeded stand-in for tools/fuzz.py."""

import random

import pytest

import pm4
from tools.fuzz_targets import TARGETS, seeds


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 1, 4])):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([1, 1, 1, 4])] = chance.choice(
            [b"\0", b"\xff", b"9", chance.randbytes(1), data[at // 2 : at // 2 + 4]]
        )
    return bytes(data[: chance.choice([None, None, chance.randrange(len(data) + 1)])])


@pytest.mark.parametrize("name", TARGETS)
def test_the_outcome_is_a_result_or_the_librarys_error(name):
    chance, samples, results = random.Random(name), list(seeds(name)), 0
    for _ in range(100):
        try:
            TARGETS[name](mutated(chance.choice(samples), chance))
            results += 1
        except pm4.Error as error:
            assert str(error)
    assert results
