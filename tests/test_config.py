"""Config files as people write them, and the messages for those that cannot be read."""

import re
import runpy

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import ganstack
from ganstack import GanstackError
from ganstack.config import (
    Entry,
    assignments,
    entries_of,
    find_config,
    presets,
    read_entries,
)
from ganstack.recipes import configure, recipe_named
from tests.support.runs import ROOT

CLEAN = """\
CONFIG_NAME: 'café'
GPU_ID: '0'
TRAIN:
  FLAG: true
  BATCH_SIZE: 24
  GENERATOR_LR: 0.0002
  COEFF:
    COLOR_LOSS: 50.0
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "mine.yml"
        path.write_bytes(text.encode(encoding))
        return configure(read_entries(path))

    return load


def test_a_clean_file_is_laid_over_the_defaults(load):
    cfg = load(CLEAN)
    assert (cfg.RECIPE, cfg.CONFIG_NAME, cfg.GPU_ID) == ("stackgan2", "café", "0")
    assert (cfg.TRAIN.BATCH_SIZE, cfg.TRAIN.COEFF.COLOR_LOSS, cfg.GAN.GF_DIM) == (24, 50.0, 64)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_editors_file_reads_alike(load, encoding, line_end):
    assert load(CLEAN.replace("\n", line_end), encoding) == load(CLEAN)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("0.0002", "2e-4"),
        ("0.0002", "'2E-4'"),
        ("50.0", "50"),
        ("'0'", "0"),
        ("'0'", "[0]"),
        ("'0'", "\u20180\u2019"),
        ("24", "024"),
        ("24", "24.0  # pictures"),
        ("true", "Yes"),
        ("true", "1"),
        ("BATCH_SIZE", "batch_size"),
        ("  ", "\t"),
        ("  ", "\xa0\xa0"),
        ("\n", "  \n\n"),
        ("CONFIG", "# A title\n---\nCONFIG"),
        ("50.0\n", "50.0\n---\n"),
        ("50.0\n", "50.0\nTEXT:\nDATA_DIR: null\nTRAIN.FLAG: true"),
    ],
)
def test_other_ways_of_typing_read_alike(load, clean, typed):
    assert load(CLEAN.replace(clean, typed)) == load(CLEAN)


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ("BATCH_SIZE", "BATCH_SZIE", r"line 5: there is no key .* Did you mean TRAIN.BATCH_SIZE\?"),
        ("GPU_ID", "GF_DIM", r"line 2: .* Did you mean GAN.GF_DIM\?"),
        ("24", "many", "line 5: TRAIN.BATCH_SIZE is 'many', but takes a whole number from 1"),
        ("24", "2.5", "takes a whole number"),
        ("24", "0", "from 1 to"),
        ("24", "1.000", "no thousands separator"),
        ("0.0002", "0,0002", "decimal point"),
        ("0.0002", "nan", "takes a number"),
        ("true", "maybe", "takes true or false"),
        ("'0'", "cuda", "GPU ids"),
        ("GPU_ID: '0'", 'DATA_DIR: "C:\\new\\trees"', "single quotes"),
        ("GPU_ID: '0'", "TREE: {BASE_SIZE: 48}", "takes 16, 32 or 64"),
        ("GPU_ID: '0'", "GAN: {GF_DIM: 2}", "GAN.GF_DIM is 2.*TREE.BRANCH_NUM 3"),
        ("GPU_ID: '0'", "TREE: 3", "TREE is a section"),
        ("GPU_ID: '0'", "RECIPE: stakgan2", r"Did you mean stackgan2\?"),
        ("GPU_ID: '0'", "TRAIN.BATCH_SIZE: 8", "line 5: .* another value .*line 2"),
        ("  BATCH", "     BATCH", "line 5: this is not valid YAML"),
        ("CONFIG", "My settings\nCONFIG", "line 2: .* start comments with #"),
        ("'0'", "!!python/object/apply:os.getpid []\nNOPE: 1", "no key NOPE"),
        ("GPU_ID: '0'", "A: &a {B: *a, C: *a}", "limit of 10,000 keys"),
        ("GPU_ID: '0'", "#" * 200_000, "over the limit"),
        (CLEAN, "", "expected one YAML document"),
    ],
    ids=lambda text: text[:24],
)
def test_a_fault_is_named_with_its_place(load, clean, typed, message):
    with pytest.raises(GanstackError, match=message):
        load(CLEAN.replace(clean, typed))


@given(st.text(max_size=40), st.sampled_from(recipe_named("stackgan2").settings.declared()))
def test_any_value_is_refused_or_survives_being_stored(tmp_path_factory, text, key):
    try:
        cfg = configure(entries_of({"RECIPE": "stackgan2", key.name: text}, "--set"))
    except GanstackError:
        return
    path = tmp_path_factory.mktemp("cfg") / "config.yml"
    stored = cfg.stored(keep_paths=True)
    path.write_text(yaml.safe_dump(stored))
    assert configure(read_entries(path)).stored(keep_paths=True) == stored


def test_set_needs_an_equals_sign():
    assert assignments(["A.B=x=y"]) == {"A.B": "x=y"}
    with pytest.raises(GanstackError, match="KEY=VALUE"):
        assignments(["TRAIN.BATCH_SIZE"])


@pytest.mark.parametrize("name", presets())
def test_every_preset_loads_and_stays_inside_the_working_directory(name):
    entries = read_entries(find_config(name))
    configure(entries)
    assert not [entry for entry in entries.values() if entry.text.startswith(("..", "/"))]


def test_a_misspelt_preset_gets_the_nearest():
    with pytest.raises(GanstackError, match="Did you mean birds_3stages"):
        find_config("cfg/birds_3stage.yml")


def test_the_global_config_is_replaced_in_place():
    cfg = ganstack.cfg
    ganstack.cfg_from_file("demo")
    assert cfg.TREE.BASE_SIZE == 16
    ganstack.cfg_from_file("birds_3stages")
    assert (cfg.TREE.BASE_SIZE, cfg["TRAIN"]["BATCH_SIZE"]) == (64, 24)


def test_the_reference_is_up_to_date():
    page = runpy.run_path(str(ROOT / "docs" / "make_config_reference.py"))["page"]()
    assert (ROOT / "docs" / "config.md").read_text(encoding="utf-8") == page, "run `make docs`"


def test_links_in_the_manual_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


@pytest.mark.parametrize(
    ("preset", "recipe", "own"),
    [
        ("finegan_progressive", "finegan_progressive", {}),
        ("vhe", "vhe", {}),
        ("vhe_raster", "vhe", {}),
        ("s2igan", "s2igan", {}),
        ("cycle", "cycle", {"ENCODER": "", "DECODER": "", "STAGE": 1}),
    ],
)
def test_a_forks_config_needs_no_recipe_key(preset, recipe, own):
    entries = read_entries(find_config(preset)) | entries_of(own, "test")
    del entries["RECIPE"]
    assert recipe == configure(entries).RECIPE


@pytest.mark.parametrize("key", ["GAN.B_STYLEGEN", "TRAIN.COEFF.PERCEPTUAL", "TRAIN.D_STEPS_X"])
def test_a_forks_key_gets_no_unrelated_suggestion_but_a_way_on(key):
    with pytest.raises(GanstackError, match="delete that line") as refusal:
        configure({key: Entry("1", "fork.yml, line 3"), "OTHER": Entry("1", "fork.yml, line 4")})
    assert "Did you mean" not in str(refusal.value)
    assert "line 4: there is no key OTHER" in str(refusal.value)
