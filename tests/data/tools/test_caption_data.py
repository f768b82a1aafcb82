import json
import shutil

import pytest
import torch

from ganstack.api.data.captioning import caption_data
from ganstack.cli import main
from ganstack.data.sources import open_dataset
from ganstack.data.tools.captioners import FromNames
from ganstack.data.tools.compare import compare
from ganstack.data.tools.info import info
from ganstack.data.tools.pack import pack
from ganstack.errors import GanstackError
from tests.data.photos import photo
from tests.support.runs import ROOT, write_stackgan_layout


def pictures_in(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        photo(20, 14, seed).save(folder / name)
    return folder


def captions_of(data):
    return {r.key: (*r.captions, r.captioned_by) for r in open_dataset(data).records}


def test_names_become_words(tmp_path, capsys):
    expected = {
        "Roses/dark_red-IMG_0412": "roses, dark red",
        "Roses/3f9a0c7be41d22ab": "roses",
        "Roses/Rosé (copy 2).v1": "roses, rosé",
        "007.Black_Tern/Black_Tern_Flying_0046": "black tern flying",
        "猫/sleepyCat": "猫, sleepy cat",
    }
    data = pictures_in(tmp_path / "data", *(f"{key}.png" for key in expected), "1/DSC_01.png")
    assert main(["data", "caption", str(data), "--out", str(tmp_path / "out"), "--from_names"]) == 0
    named = {key: (text, "names") for key, text in expected.items()}
    assert captions_of(tmp_path / "out") == named | {"1/DSC_01": ("",)}
    assert "Still without a caption: 1" in capsys.readouterr().err


def test_only_the_missing_captions_differ_and_every_file_is_read(tmp_path):
    data = write_stackgan_layout(tmp_path / "data", dimension=4)
    for name in ("001.Kind/train_1", "002.Kind/test_2"):
        (data / "text" / f"{name}.txt").unlink()
    out = open_dataset(caption_data(data, tmp_path / "out", from_names=True))
    differences = compare(open_dataset(data), out)
    assert [len(each) for each in differences.values()] == [2]
    assert "aptions" in next(iter(differences))
    assert all(record.captions and record.box for record in out.records)
    assert {kind.fate for kind in out.files} == {"read"}
    assert "Captions written by names 2" in info(out)


def test_it_goes_on_after_an_interruption_and_keeps_what_the_user_wrote(tmp_path, monkeypatch):
    names = [f"{split}/rose_{n:02}.png" for split in ("train", "val", "test") for n in range(8)]
    data, out, asked = pictures_in(tmp_path / "data", *names), tmp_path / "out", []

    def describe(self, seen):
        asked.append(len(seen))
        if len(asked) == 2:
            raise KeyboardInterrupt
        if len(asked) == 3:
            (out / "train/rose_07.txt").write_text("typed meanwhile")
        return [f"batch {len(asked)}"] * len(seen)

    monkeypatch.setattr(FromNames, "describe", describe)
    with pytest.raises(KeyboardInterrupt):
        caption_data(data, out, from_names=True)
    (out / "test/rose_00.txt").write_text("corrected")
    caption_data(data, out, from_names=True)
    assert asked == [8, 8, 8, 8]
    records = open_dataset(out).records
    assert len(records) == 24 and all(record.captions for record in records)
    own = [record.captions for record in records if not record.captioned_by]
    assert own == [("typed meanwhile",), ("corrected",)]


def test_a_folder_of_other_data_is_refused_but_can_be_captioned_in_place(tmp_path):
    data = pictures_in(tmp_path / "data", "rose.png")
    out = caption_data(data, tmp_path / "out", from_names=True)
    (data / "rose.txt").write_text("my rose")
    with pytest.raises(GanstackError, match="is no copy of"):
        caption_data(data, out, from_names=True)
    with pytest.raises(GanstackError, match="never overwritten"):
        caption_data(data, data, from_names=True)
    caption_data(pictures_in(out, "train/tulip.png"), out, from_names=True)
    assert captions_of(out) == {"rose": ("rose", "names"), "tulip": ("tulip", "names")}


def test_the_mark_joins_a_json_file_of_the_users(tmp_path):
    out = caption_data(pictures_in(tmp_path / "d", "rose.png"), tmp_path / "out", from_names=True)
    details = pictures_in(out, "train/tulip.png") / "train/tulip.json"
    details.write_text('{"camera": "mine"}')
    caption_data(out, out, from_names=True)
    assert captions_of(out)["tulip"] == ("tulip", "names")
    assert json.loads(details.read_text())["camera"] == "mine"


def test_the_stored_mark_is_read_and_survives_packing(tmp_path):
    stored = ROOT / "tests" / "formats" / "captioned_v1"
    pack(open_dataset(stored), tmp_path / "shards")
    expected = {"red": ("a red square", "some/model")}
    assert captions_of(stored) == captions_of(tmp_path / "shards") == expected


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    """SmolVLM's architecture with random weights. It can say only colours."""
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    vocabulary = {word: n for n, word in enumerate(["?", "red", "green", "blue"])}
    words = Tokenizer(models.WordLevel(vocabulary, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokeniser = hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?")
    template = (
        "{% for m in messages %}{% for part in m.content %}"
        "{{ part.text or '<image>' }} {% endfor %}{% endfor %}"
    )
    tiles = hf.Idefics3ImageProcessor(max_image_size={"longest_edge": 512})
    processor = hf.Idefics3Processor(tiles, tokeniser, image_seq_len=16, chat_template=template)
    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    small["num_attention_heads"] = 2
    config = hf.Idefics3Config(
        vision_config=small | {"image_size": 512, "patch_size": 64},
        text_config=small | {"vocab_size": len(tokeniser), "pad_token_id": 0},
        image_token_id=tokeniser.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )
    torch.manual_seed(0)
    model = hf.Idefics3ForConditionalGeneration(config)
    model.generation_config.eos_token_id = 0
    model.generation_config.suppress_tokens = [0, *range(4, len(tokeniser))]
    folder = tmp_path_factory.mktemp("models") / "tiny"
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("prompt", [None, "Which colour?"])
def test_a_model_captions_and_is_named_without_its_path(tiny_model, tmp_path, prompt):
    data = pictures_in(tmp_path / "data", "a.png", "b.jpg", "c.png")
    (data / "c.txt").write_text("my own")
    out = caption_data(data, tmp_path / "out", model=tiny_model, prompt=prompt, gpu=-1)
    found = captions_of(out)
    assert found.pop("c") == ("my own", "")
    for text, author in found.values():
        assert set(text.split()) <= {"red", "green", "blue"} and author == "tiny"
    written = json.loads((out / "train/a.json").read_text())["written"]
    assert written == {"by": "tiny", "text": (out / "train/a.txt").read_text()}


def test_a_model_in_a_pickle_is_refused_in_one_message(tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    (model / "model.safetensors").rename(model / "pytorch_model.bin")
    data = pictures_in(tmp_path / "data", "a.png")
    with pytest.raises(GanstackError, match=r"Cannot load the captioning model.*safetensors"):
        caption_data(data, tmp_path / "out", model=model, gpu=-1)
