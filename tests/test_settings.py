"""Settings as classes: frozen, inherited as Python reads, and checked by mypy."""

import pytest

from ganstack.config import Config
from ganstack.config.sections import key
from ganstack.config.shared import Upgrades
from ganstack.losses.objectives import OBJECTIVES
from ganstack.recipes import MODULES, recipe_named
from tests.support.runs import dry_run


def test_no_value_or_section_can_be_changed():
    cfg = Config({})
    for target, name in ((cfg, "SEED"), (cfg, "TRAIN"), (cfg.TRAIN, "BATCH_SIZE"), (cfg, "NEW")):
        with pytest.raises(AttributeError, match="frozen"):
            setattr(target, name, 1)
    with pytest.raises(TypeError):
        cfg["SEED"] = 1
    assert (cfg.replace({"SEED": 1}).SEED, cfg.SEED) == (1, -1)
    with pytest.raises(KeyError, match="SEDE"):
        cfg.replace({"SEDE": 1})


def test_what_follows_the_data_is_settled_before_training():
    ctx = dry_run(overrides={"TRAIN.BATCH_SIZE": 64, "DATA_DIR": "builtin:birds:12"}).ctx
    assert ctx.cfg.TEXT.DIMENSION == ctx.networks["G"].ca_net.fc.in_features != 1024
    with pytest.raises(RuntimeError, match="resolved before"):
        ctx.resolve({"SEED": 2})


@pytest.mark.parametrize("name", MODULES)
def test_each_default_is_the_one_that_mypy_sees_in_the_class(name):
    """Python's own attribute lookup is the oracle for inheritance."""
    settings = recipe_named(name).settings
    for declared in settings.declared():
        found = settings
        for part in declared.name.split("."):
            found = getattr(found, part)
        assert getattr(found, "default", found) == declared.default, declared.name


def test_a_new_name_needs_a_declaration():
    class Settings(Config):
        WIDTH = key(1, "Declared.")

        class TRAIN(Config.TRAIN):
            BATCHSIZE = 8

    with pytest.raises(TypeError, match=r"TRAIN\.BATCHSIZE is new"):
        Settings({})


def test_every_objective_can_be_chosen():
    assert Upgrades.TRAIN.LOSS.choices == tuple(OBJECTIVES)
