import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P

from ganstack.data.reading.tables import DELIMITERS, cell_rows, read_lines
from ganstack.data.sources import open_dataset
from ganstack.errors import GanstackError
from tests.data.sources.source_files import field, folder, pictures, summary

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
    "columns.json": '{"image": {"0": "a 1.jpg", "1": "b.png"}, '
    '"caption": {"0": "red, or café", "1": ["a jay", "blue bird"]}}',
    "karpathy.json": '{"dataset": "x", "images": [{"filename": "a 1.jpg", "sentences": '
    '[{"raw": "red, or café"}]}, {"filename": "b.png", "sentences": ["a jay", "blue bird"]}]}',
    "spaces.txt": "a 1.jpg red, or café\nb.png a jay\nb.png blue bird",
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


def test_a_stray_table_that_fits_no_picture_is_named(tmp_path):
    with pytest.raises(GanstackError, match=r"old\.csv: no column"):
        open_dataset(folder(tmp_path, PICTURES | {"old.csv": "image,caption\nz.jpg,gone"}))


def save_xlsx(path, sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def save_ods(path, sheets):
    book = OpenDocumentSpreadsheet()
    for title, rows in sheets.items():
        book.spreadsheet.addElement(table := Table(name=title))
        for row in rows:
            table.addElement(line := TableRow())
            for value in row or [""]:
                line.addElement(cell := TableCell(valuetype="string"))
                cell.addElement(P(text=str(value)))
    book.save(path)


@pytest.mark.parametrize(("name", "save"), [("t.xlsx", save_xlsx), ("t.ods", save_ods)])
def test_a_workbook_reads_as_its_csv(tmp_path, name, save):
    rows = [["My birds"], [], *csv.reader(CLEAN.splitlines())]
    save(folder(tmp_path, PICTURES) / name, {"Notes": [["Made in May"]], "Birds": rows})
    assert summary(open_dataset(tmp_path)) == summary(open_dataset(tmp_path / name)) == EXPECTED


def test_sheets_name_splits_and_merged_cells_repeat(tmp_path):
    header = ["id", "caption", "label"]
    sheets = {"train": [header, [1, "a jay", 3.0], [None, "blue"]], "Test": [header, [2, "a tit"]]}
    book = save_xlsx(folder(tmp_path, pictures("1.jpg", "2.jpg")) / "t.xlsx", sheets)
    book["train"].merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    dataset = open_dataset(tmp_path)
    expected = {"train": {"1": ("1.jpg", "a jay", "blue")}, "test": {"2": ("2.jpg", "a tit")}}
    assert (summary(dataset), field(dataset, "label")) == (expected, [3])


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "a 1\n", "val.txt": "image\npics/b.png\n"},
        {"lists/train_list.txt": "pics/a 1.jpg\n", "lists/testImages.txt": "b.png\n"},
        {"trainval.txt": "a 1\nb\n", "val.txt": "b\n"},
        {"splits.json": '{"train": ["a 1.jpg"], "test": ["b.png"]}'},
        {"test.json": '["b.png"]'},
        {"s.csv": "file,split\na 1.jpg,train\nb.png,test"},
        {"s.csv": "a 1.jpg,train\nb.png,test"},
        {"list_eval_partition.txt": "a 1.jpg 0\nb.png 2"},
    ],
)
def test_each_way_of_giving_a_split(tmp_path, files):
    dataset = open_dataset(folder(tmp_path, PICTURES | files))
    other = "validation" if "val.txt" in files else "test"
    assert summary(dataset) == {"train": {"a 1": ("pics/a 1.jpg",)}, other: {"b": ("pics/b.png",)}}


@pytest.mark.parametrize(
    "files",
    [
        {"labels.csv": "a 1.jpg,cat\nb.png,dog"},
        {"labels.txt": "a 1.jpg 0\nb.png 1"},
        {"train.txt": "pics/a 1.jpg 0\npics/b.png 1"},
        {"labels.json": '{"a 1": "cat", "b": "dog"}'},
        {"train.json": '{"cat": ["a 1"], "dog": ["pics/b"]}'},
        {"labels.tsv": "a 1.jpg\tcat\t0\t9\nb.png\tdog\t0\t9"},
        {"pics/a 1.cls": "0", "pics/b.cls": "1"},
        {"pics/a 1.json": '{"label": "cat"}', "pics/b.png.json": '{"class": "dog"}'},
    ],
)
def test_each_way_of_giving_classes(tmp_path, files):
    dataset = open_dataset(folder(tmp_path, PICTURES | files))
    assert (field(dataset, "label"), field(dataset, "captions")) == ([0, 1], [(), ()])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"train.txt": "a 1\nb", "test.txt": "b"}, "puts it in test"),
        ({"train.txt": "a 1\nb\nc"}, "'c' names no picture"),
    ],
)
def test_lists_that_cannot_be_right_are_problems(tmp_path, files, cause):
    [problem] = open_dataset(folder(tmp_path, PICTURES | files)).problems
    assert cause in problem.cause


@pytest.mark.parametrize(
    "other", ["cats/1.jpg", "/old/cats/1.jpg", "C:\\cats\\1.jpg", "/old/dogs/1.png"]
)
def test_the_caption_of_a_missing_picture_never_goes_to_its_namesake(tmp_path, other):
    table = f"image,caption\n/old/dogs/1.jpg,a dog\n{other},a cat"
    dataset = open_dataset(folder(tmp_path, {"dogs/1.jpg": None, "captions.csv": table}))
    assert field(dataset, "captions")[0] == ("a dog",)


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
