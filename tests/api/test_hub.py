"""Repository ids and model cards. The hub is a cache that the tests fill, with no network."""

import shlex
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import yaml
from markdown_it import MarkdownIt

import ganstack
from ganstack import GanstackError
from ganstack.api.configs import read_to_train
from ganstack.storage.model_file import ModelFile
from tests.support.models import opened, pixels
from tests.support.runs import tiny_run

RED, COMMIT = "a red bird", "c0ffee" * 6 + "1234"


@pytest.fixture
def asked(model, tmp_path, monkeypatch):
    """The repositories that were asked for. Only ada/birds exists."""
    repository = tmp_path / ".hub" / "models--ada--birds"
    model.export(repository / "snapshots" / COMMIT, card=True)
    (repository / "refs").mkdir()
    for name in ("main", "v1"):
        (repository / "refs" / name).write_text(COMMIT)
    download, names = huggingface_hub.hf_hub_download, []

    def from_cache(name, *arguments, **options):
        names.append(name)
        options |= {"cache_dir": repository.parent, "local_files_only": True}
        return download(name, *arguments, **options)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", from_cache)
    monkeypatch.chdir(tmp_path)
    return names


def test_an_id_stands_for_a_model(command, model, asked):
    expected = pixels(model.generate(RED))
    assert pixels(ganstack.load("ada/birds@v1").generate(RED)) == expected
    printed = command("generate", "ada/birds", RED, "--out", "pictures", "--json")
    assert pixels(opened(Path("pictures"))) == expected
    assert "ada/birds, commit c0ffeec" in printed.out and asked == ["ada/birds"] * 2
    start = read_to_train({"TRAIN.NET_G": "ada/birds"}, {})["TRAIN.NET_G"]
    assert Path(start.text).is_file()
    error = command("generate", "ada/absent", RED, status=1).err
    assert error.count("\n") == 1 and "no such file or folder, and Hugging Face" in error


def test_a_mistyped_path_stays_on_this_machine(asked):
    Path("my_runs").mkdir()
    Path("ada").mkdir()
    mistakes = ["my_runs/brids", "my_rnus/birds", "output/birds", "ouptut/birds", "ada/birds"]
    mistakes += ["./a/b", Path("a/b"), "a/b/c", "a/b.safetensors", "a/my birds", "flowerz"]
    for mistake in mistakes:
        with pytest.raises(GanstackError, match="no such model or run folder"):
            ganstack.load(mistake)
    assert not asked
    assert ganstack.load("hf:ada/birds").takes == "text"


def test_a_path_to_score_or_to_train_from_stays_on_this_machine(asked):
    for mistake in ("./a/b", Path("a/b")):
        with pytest.raises(GanstackError, match="no such model or folder"):
            ganstack.score(mistake, "builtin:birds:8")
    with pytest.raises(GanstackError, match="no such model or run folder"):
        tiny_run(Path("tuned"), overrides={"TRAIN.NET_G": "./a/b"})
    assert not asked
    ganstack.score("ada/birds", "builtin:birds:24", features="pixels", metrics="kid")
    assert asked == ["ada/birds"]


def test_what_a_model_was_tuned_from_is_not_downloaded(asked, model):
    stored = ModelFile.read(*model.export("m.safetensors"))
    stored.config["TRAIN"]["NET_G"] = "some/model"
    stored.write(Path("m.safetensors"))
    assert ganstack.load("m.safetensors").takes == "text" and not asked


def test_a_card_keeps_prompts_as_text(command, run, model, tmp_path):
    odd = "a bird's ``` <script>x</script> ![a](b) $(ls)"
    command("export", run, "--card", "--example", odd, "--example", RED, "--out", tmp_path / "b")
    card = (tmp_path / "b" / "README.md").read_text(encoding="utf-8")
    _, header, body = card.split("---\n", 2)
    assert yaml.safe_load(header)["pipeline_tag"] == "text-to-image"
    page = MarkdownIt().render(body)
    assert "<script>" not in page and page.count("<img") == 1
    assert str(run.parent) not in card and str(tmp_path) not in card
    prompts, shell, *_ = (t.content for t in MarkdownIt().parse(body) if t.type == "fence")
    assert prompts.splitlines() == [odd, RED] and shlex.split(shell)[-1] == odd
    assert opened(tmp_path / "b")[0].height == 4 + 2 * 68

    copy = shutil.copytree(tmp_path / "b", tmp_path / "clone")
    assert pixels(ganstack.load(copy).generate(RED)) == pixels(model.generate(RED))
    (copy / "README.md").write_text("edited")
    assert "--overwrite" in command("export", run, "--card", "--out", copy, status=1).err
