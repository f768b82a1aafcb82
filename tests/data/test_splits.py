from pathlib import Path

import numpy as np
import pytest

from ganstack.data import splits
from ganstack.data.record import Dataset, Problem, Record, Split
from ganstack.data.splits import describe, evaluation_split, hold_out
from ganstack.errors import GanstackError


def dataset(problems=(), **numbers):
    def split(name):
        records = [Record(f"k{n}", None, ("a", "b"), n % 3, row=n) for n in numbers[name]]
        return Split(name, records, lambda kind: np.arange(len(records)))

    return Dataset(Path("data"), "Layout", {name: split(name) for name in numbers}, {}, problems)


def keys(split):
    return {record.key for record in split.records}


def test_about_a_twentieth_is_held_out_with_its_embeddings():
    whole = dataset(train=range(4000))
    train, held = hold_out(whole, seed=1)
    assert held.name == "held-out"
    assert 150 < len(held) < 250
    assert keys(train) ^ keys(held) == keys(whole.splits["train"])
    assert {f"k{held.embeddings('any')[record.row]}" for record in held.records} == keys(held)
    assert len(evaluation_split(whole)) == 4000


def test_the_choice_depends_on_seed_and_key_alone():
    _, few = hold_out(dataset(train=range(500)), 1)
    _, more = hold_out(dataset(train=range(999, -1, -1)), 1)
    assert keys(few) == {key for key in keys(more) if int(key[1:]) < 500}
    assert keys(few) != keys(hold_out(dataset(train=range(500)), 2)[1])


def test_a_large_set_holds_out_no_more_than_the_limit(monkeypatch):
    monkeypatch.setattr(splits, "MAX_HELD_OUT", 10)
    assert [len(split) for split in hold_out(dataset(train=range(1000)), 1)] == [990, 10]


def test_a_tiny_set_keeps_every_picture():
    train, held = hold_out(dataset(train=range(199)), 1)
    assert (len(train), held) == (199, None)


def test_a_declared_test_split_is_used_as_it_is():
    whole = dataset(train=range(300), test=range(2))
    assert hold_out(whole, 1) == (whole.splits["train"], whole.splits["test"])
    assert evaluation_split(whole).name == "test"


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
