import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ganstack.data.sources import open_dataset
from ganstack.data.tables import DELIMITERS, cell_rows, read_lines
from ganstack.errors import GanstackError
from tests.data.source_files import field, folder, pictures, summary

PICTURES = pictures("pics/a 1.jpg", "pics/b.png")
EXPECTED = {
    "train": {"a 1": ("pics/a 1.jpg", "red, or café"), "b": ("pics/b.png", "a jay", "blue bird")}
}
CLEAN = 'image,caption\na 1.jpg,"red, or café"\nb.png,a jay\nb.png,blue bird\n'

WAYS = {
    "clean.csv": CLEAN,
    "excel.CSV": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf16.txt": CLEAN.encode("utf-16"),
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "macos.csv": CLEAN.replace("é", "e\u0301").replace(" ", "\xa0"),
    "title.csv": "sep=,\nMy birds, 2024\n,\n" + CLEAN + ",\n\n",
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "semicolons.csv": "File Name;Text;\na 1.jpg;red, or café;\n;;\nb.png;a jay;\nb.png;blue bird;",
    "typed.csv": 'image, caption\nA 1.JPG, red, or café\n./b.png, a jay \nb.png, "blue bird"',
    "german.csv": "Bild;Beschreibung\na 1.jpg;red, or café\nb.png;a jay\nb.png;blue bird",
    "wide.csv": 'caption_1,caption_2,file\n"red, or café",,a 1\na jay,"blue\nbird",b',
    "paths.tsv": "path\tprompt\nC:\\me\\a 1.jpg\tred, or café\n"
    "/x/b.png\ta jay\npics\\b.png\tblue bird",
    "bare.csv": "a 1.jpg,red, or café\nb.png,a jay\nb.png,blue bird",
    "reversed.tsv": "red, or café\ta 1.jpg\tok\na jay\tb.png\tok\nblue bird\tb.png\tok",
    "map.json": '{"a 1.jpg": "red, or café", "b.png": ["a jay", "blue bird"]}',
    "list.json": '[\n{"image": "a 1.jpg", "caption": "red, or café"},\n'
    '{"image": "b.png", "caption": ["a jay", "blue bird", null]}]',
}


@pytest.mark.parametrize("name", WAYS)
def test_each_way_of_saving_a_table_reads_the_same(tmp_path, name):
    folder(tmp_path, PICTURES | {name: WAYS[name]})
    for dataset in (open_dataset(tmp_path), open_dataset(tmp_path / name)):
        assert (summary(dataset), list(dataset.problems)) == (EXPECTED, [])


def test_label_and_split_columns(tmp_path):
    table = "file,label,split\n1.jpg,2.0,Train\n2.jpg,N/A,train\n3.jpg,2E+00,val\n4.jpg,5,test"
    dataset = open_dataset(
        folder(tmp_path, pictures(*(f"{n}.jpg" for n in "1234")) | {"t.csv": table})
    )
    assert (field(dataset, "label"), field(dataset, "label", "test")) == ([2, None], [5])


def test_rows_without_a_picture_are_never_dropped_in_silence(tmp_path):
    table = CLEAN + "gone.jpg,lost\n../../out.jpg,far\nTotal,3\n"
    dataset = open_dataset(folder(tmp_path, PICTURES | {"captions.csv": table}))
    assert [problem.place[-6:] for problem in dataset.problems] == ["line 6", "line 7"]
    assert field(dataset, "key") == ["a 1", "b", "gone"]
    with pytest.raises(FileNotFoundError):
        field(dataset, "picture")[2].read()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("metadata.csv", "text,file_name\nred, blue,b.png", r"line 2: it has 3 cells.*quotes"),
        ("metadata.csv", "file_name,text\nother.jpg,red", "no column of it names the pictures"),
        ("metadata.jsonl", '{"file_name": "b.png"}\n\n{"file', "line 3: this is not valid JSON"),
        ("metadata.jsonl", "[" * 100_000, "nested too deeply"),
        ("captions_train.json", '{"images": [{"id": 1, "file_', "not valid JSON"),
        ("c.json", '{"images": [{}], "annotations": [{"caption": "a"}]}', "COCO captions need"),
    ],
    ids=range(6),
)
def test_faults_in_tables_are_named(tmp_path, name, content, message):
    with pytest.raises(GanstackError, match=message):
        open_dataset(folder(tmp_path, PICTURES | {name: content}))


def test_a_stray_table_that_fits_no_picture_gives_a_warning(tmp_path, caplog):
    dataset = open_dataset(folder(tmp_path, PICTURES | {"old.csv": "image,caption\nz.jpg,gone"}))
    assert dataset.layout == "Plain pictures"
    assert "old.csv: no column" in caplog.text


CELLS = st.text('ab,;|\t"\n é', min_size=1).filter(lambda cell: cell.strip() == cell)


@given(st.lists(st.lists(CELLS, min_size=1, max_size=3), max_size=4), st.sampled_from(DELIMITERS))
def test_what_the_csv_module_writes_is_read_back(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    assert [cells for _, cells in cell_rows(text.getvalue(), delimiter)] == rows


def test_an_unclosed_quote_swallows_no_later_row():
    rows = [(1, ["a", "x\ny"]), (3, ["b", '"open']), (5, ["c", "d"])]
    assert list(cell_rows('a,"x\ny"\nb,"open\n\nc,d\n', ",")) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_short_empty_and_non_latin_lines(tmp_path, encoding):
    path = tmp_path / "prompts.txt"
    for line in (
        "",
        "a",
        "é",
        "猫",
        "赤い鳥",
        "빨간 새",
        "кот",
        "طائر أحمر",
        "लाल",
        "🐦",
        "£5",
        ":d, >_<",
    ):
        path.write_text(f"\r\n {line}\r\n" if len(line) > 3 else line, encoding, newline="")
        assert read_lines(path) == ([line] if line else [])


def test_an_overlong_line_is_refused_with_its_number(tmp_path):
    folder(tmp_path, {"p.txt": "a bird\n\n" + "red " * 6000})
    with pytest.raises(GanstackError, match=r"line 3: .*limit of 20,000"):
        read_lines(tmp_path / "p.txt")
