import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

import ganstack
from ganstack.config import entries_of
from ganstack.data.sources import open_dataset
from ganstack.recipes import configure
from ganstack.recipes.turbo.heads import contrastive
from ganstack.toolkit import Context
from ganstack.toolkit.losses import consistency
from ganstack.toolkit.text import Sentences, mismatches
from tests.support.runs import metrics, tiny_config, tiny_run, write_pictures

KNOWN = torch.tensor([True, False, True, True, False])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two classes of four, in which the even numbers have captions."""
    folder = tmp_path_factory.mktemp("data")
    write_pictures(folder / "a", range(4))
    write_pictures(folder / "b", range(4, 8))
    for file in folder.glob("*/[1357].txt"):
        file.unlink()
    return folder


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("turbo", {}),
        ("turbo", {"CODES.LEAST_PICTURES": 2}),
        ("stylegan2", {}),
        ("stackgan1", {"STAGE": 1, "IMSIZE": 16, "TRAIN.WRONG_PAIRS": "next"}),
        ("stackgan2", {"DATA.SKIP_BAD": True}),
        ("s2igan", {}),
    ],
)
def test_it_trains_on_every_picture(recipe, changes, data, tmp_path, caplog):
    run = tiny_run(tmp_path, recipe, {"DATA_DIR": str(data), **changes})
    assert "4 of the 8 training pictures have no caption" in caplog.text
    numbers = [v for row in metrics(run) for v in row.values() if isinstance(v, float)]
    assert numbers and np.isfinite(numbers).all()
    assert len(ganstack.load(run).generate("picture 1 of some noise")) == 1


@pytest.mark.parametrize("recipe", ["attngan", "vhe", "cycle"])
def test_recipes_that_read_words_point_to_the_command(recipe, data, tmp_path):
    with pytest.raises(ganstack.GanstackError, match=r"every picture. `ganstack data caption"):
        tiny_run(tmp_path, recipe, {"DATA_DIR": str(data)})


def test_captions_mean_what_they_would_without_the_other_pictures(data):
    def read(only_captioned):
        cfg = configure(entries_of(tiny_config(), "test"))
        ctx = Context(cfg, open_dataset(data), torch.device("cpu"))
        if only_captioned:
            del ctx.split.records[1::2]
        field = Sentences(ctx)
        arrays = field.read(np.arange(len(ctx.split)), np.random.default_rng(0))
        return field.finish({name: torch.from_numpy(each) for name, each in arrays.items()})

    partly, wholly = read(False), read(True)
    assert partly["known"].tolist() == [True, False] * 4 and "known" not in wholly
    torch.testing.assert_close(partly[""][::2], wholly[""])
    [blank] = partly[""][1::2].unique(dim=0)
    assert (wholly[""] - blank).norm(dim=1).min() > 1


def test_matching_losses_are_those_of_the_captioned_rows_alone():
    a, b = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))
    scores, right = 10 * normalize(a[KNOWN]) @ normalize(b[KNOWN]).T, torch.arange(3)
    by_rows, by_columns = (3 / 5 * cross_entropy(each, right) for each in (scores, scores.T))
    rows = torch.arange(5)
    torch.testing.assert_close(contrastive(a, b, rows, KNOWN), by_rows)
    torch.testing.assert_close(consistency(a, b, rows, 10, KNOWN), by_rows + by_columns)
    assert contrastive(a, b, rows, torch.zeros_like(KNOWN)) == 0


def test_no_real_picture_is_wrong_for_a_missing_caption():
    wrong, fake, rows = torch.arange(5), -torch.arange(5), torch.tensor([1, 0, 4, 2, 3])
    assert mismatches({"embedding.known": KNOWN}, wrong, fake, rows).tolist() == [-1, 1, -4, 3, 4]
