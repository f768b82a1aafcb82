from pathlib import Path

import numpy as np
import pytest

from ganstack.data.record import Dataset, Problem, Record, Split
from ganstack.data.splits import describe, divide, evaluation_split, hold_out
from ganstack.errors import GanstackError


def dataset(problems=(), **numbers):
    def split(name):
        records = [Record(f"k{n}", None, ("a", "b"), n % 3, row=n) for n in numbers[name]]
        return Split(name, records, lambda kind: np.arange(len(records)))

    return Dataset(Path("data"), "Layout", {name: split(name) for name in numbers}, {}, problems)


def keys(split):
    return {record.key for record in split.records}


@pytest.mark.parametrize("others", [{}, {"test": range(50)}])
@pytest.mark.parametrize(
    ("size", "count"), [(32, 4), (100, 12), (400, 32), (4000, 200), (20_000, 500)]
)
def test_a_few_training_pictures_are_held_out_with_their_embeddings(size, count, others):
    whole = dataset(train=range(size), **others)
    train, held = hold_out(whole)
    assert (held.name, len(held), len(train)) == ("held-out", count, size - count)
    assert keys(train) ^ keys(held) == keys(whole.splits["train"])
    assert {f"k{held.embeddings('any')[record.row]}" for record in held.records} == keys(held)


def test_the_choice_does_not_depend_on_the_order():
    _, forwards = hold_out(dataset(train=range(500)))
    assert keys(forwards) == keys(hold_out(dataset(train=range(499, -1, -1)))[1])


def test_a_choice_once_made_holds_when_pictures_are_added():
    _, first = hold_out(dataset(train=range(100)))
    train, held = divide(dataset(train=range(1000)), keys(first))
    assert (keys(held), len(train)) == (keys(first), 988)


def test_a_tiny_set_keeps_every_picture_and_never_validates_on_its_test_split():
    train, held = hold_out(dataset(train=range(31), test=range(100)))
    assert (len(train), held) == (31, None)


def test_a_declared_validation_split_is_used_as_it_is():
    whole = dataset(train=range(300), validation=range(2), test=range(3))
    assert hold_out(whole) == (whole.splits["train"], whole.splits["validation"])
    assert evaluation_split(whole).name == "test"
    assert evaluation_split(dataset(train=range(300), validation=range(2))).name == "validation"


def test_a_test_split_alone_evaluates_but_cannot_train():
    assert len(evaluation_split(dataset(test=range(2)))) == 2
    with pytest.raises(GanstackError, match="nothing to train on"):
        hold_out(dataset(test=range(2)), 1)


def test_the_description():
    line = describe(dataset([Problem("a", "b")], train=range(1000), test=range(1)))
    assert (
        line
        == "Layout: 1,001 pictures, 2,002 captions, 3 classes (train 1,000, test 1; 1 unusable)"
    )
