"""The files that no layout has read. Each is plainly beside the point, or it is reported.

What is unknown is reported, so the lists here are of what does no harm.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

from ganstack.data.images.decode import format_of
from ganstack.data.lists import grouped
from ganstack.data.reading.captions import is_language
from ganstack.data.reading.tables import MAX_LINES_BYTES, numbered_lines
from ganstack.data.reading.tree import (
    CAPTION_ENDINGS,
    Fate,
    Tree,
    base,
    fold,
    is_picture,
    owner,
    parent,
    stem,
    title,
)
from ganstack.data.record import Files, Problem
from ganstack.data.sources import columns
from ganstack.data.sources.collect import split_called, split_mentioned
from ganstack.errors import GanstackError
from ganstack.files import decode_text

MAX_ILLUSTRATIONS = 12

_HEAD_BYTES = 2**16
_MAX_NOTES = 3
_BY_ENDING = {
    ending: kind
    for kind, endings in {
        "a document": "pdf htm html doc docx odt ppt pptx bib tex cff url webloc",
        "code": "py pyc ipynb sh bat cmd ps1 m lua js css c cpp h r exe dll so lnk ttf otf icns",
        "a model": "pt pth ckpt safetensors onnx t7 vec caffemodel",
        "sound or video": "mp3 wav flac m4a ogg mp4 mov avi mkv m4v webm 3gp",
        "a program's own file": "log cache lock tmp bak orig swp aae thm idx md5 sha256 torrent",
    }.items()
    for ending in endings.split()
}
_PROMPTS = r"(.*_)?prompts"
_BY_NAME = {
    "a document": r"(.*[-_ .])?(read[-_ ]?me|licen[cs]es?|copying|copyright|notice|citation|"
    r"changelog|authors|credits|attributions?|terms|notes|todo|requirements|makefile|"
    r"(md5|sha[0-9]*|check)sums?)([-_ .].*)?",
    "prompts to draw": rf"{_PROMPTS}|example_(captions|filenames)|val_(captions|filename)",
    "the names of classes": r"(all|_)?classes|class_?names|label_?map|wnids|words|.*synset.*",
    "statistics or settings": r"(.*[-_])?(stats|log|config|args|settings)|_info|"
    r"dataset_(infos?|dict)|state|sizes|shardindex|scores|metrics",
    "annotations for another task": r"(instances|person_keypoints|image_info|stuff|panoptic)_.*|"
    r"(expert|crowdflower)annotations|.*\.lemma\..*|list_(attr|bbox|landmarks)_.*|"
    r"sample_?submission|identity_celeba",
}
_ILLUSTRATION = re.compile("teaser|preview|logo|banner|thumb|cover|sample|example|fig|screenshot")
_RAW = ("cr2", "cr3", "nef", "arw", "dng", "raf", "orf", "rw2", "pef", "raw")
_UNOPENED = (*_RAW, "svg", "eps", "exr", "hdr", "dcm", "nii", "fits", "xcf", "kra")
_SETTINGS = (".yml", ".yaml", ".toml", ".ini", ".cfg")
_LISTS = (".pickle", ".csv", ".tsv")
_MODELS = ("h5", "hdf5", "keras", "bin", "pkl", "pb")
_ARRAYS = ("npy", "npz", "h5", "mat", "pkl", "pickle", "pyd")
_TELLING = re.compile("caption|label|split|partition|annot|metadata|descr")
_NAMED_AS_DATA = re.compile(
    r"(?!.*(model|weight|encoder))(.*[-_ .])?(captions|labels|annotations|descriptions|splits)"
    r"([-_ .].*)?\.(html?|docx?|odt|pdf|pth?|t7|safetensors)"
)
_XML = re.compile(r"\s*(<\?xml|<\w[^<>]*>\s*<\w)")
_INI_LINE = re.compile(r"\[.*\]|[#;].*|[^=]+=.*")
_INI_CAPTION = re.compile(r"(caption|description|prompt|label|class)\s*=\s*\S", re.IGNORECASE)
_LIKE_A_CAPTION = re.compile(r"(an?|the|this) (?!.*(data|photos|pictures|images|folder))")
_CAPTION_FIELD = re.compile(
    r"""(^|[,;|\t"'<])\s*(dc:)?(caption|text|prompt|sentence|(?<=<)description|(?<=:)description)"""
    r"""s?\s*([,;|\t"':>]|$)""",
    re.MULTILINE,
)

_UNLISTED = "the data's lists, tables or shards do not include this picture; add it to them"
_ORPHAN = "it may hold captions, but belongs to no picture that is read; name it after its picture"
_UNFIT = (
    "it may hold captions, classes or a split, but does not fit this layout; a table needs "
    "loose pictures and a header such as `file_name,caption`"
)
_DOCUMENT = "it may hold captions, classes or a split; save it as a CSV such as `file_name,caption`"
_BY_LINE = (
    "it has a line for each picture, but does not say whose; if they are captions, make it a "
    "table with the header `file_name,caption`"
)
_PACKED = "it may hold more data; unpack it, or point --data_dir at it alone"

_harmless, _unread = partial(Fate, "passed over"), partial(Fate, "not read")


def are_illustrations(pictures: list[str]) -> bool:
    """Whether these only show what is in the shards or lists beside them."""
    named = (_ILLUSTRATION.search(fold(name)) for name in pictures)
    return len(pictures) <= MAX_ILLUSTRATIONS and all(named)


def settle(trees: Iterable[Tree], keys: Iterable[str]) -> list[Problem]:
    """Give each file that is left its fate, and return those that may hold data."""
    problems, known = [], {fold(base(key)) for key in keys}
    for tree in trees:
        if not (names := tree.unaccounted(tree.names)):
            continue
        known.update(map(owner, tree.pictures))
        judge = _Judge(tree, known, names)
        for name, fate in [(name, judge.fate(name)) for name in names]:
            if fate.verb == "not read":
                fate = _unread(tree.doubts.get(tree.root + name, fate.why))
                problems.append(Problem(tree.place(name), fate.why))
            tree.fates[tree.root + name] = fate
    return problems


def kinds_of_files(trees: Iterable[Tree]) -> list[Files]:
    fates = [entry for tree in trees for entry in tree.fates.items()]
    kinds = grouped(fates, lambda entry: (_ending(entry[0]), *entry[1]))
    files = [Files(end, len(own), own[0][0], verb, why) for (end, verb, why), own in kinds.items()]
    return sorted(files, key=lambda f: (f.fate != "read", -f.count, f.ending, f.fate, f.why))


class _Judge:
    def __init__(self, tree: Tree, pictures: set[str], names: list[str]) -> None:
        """`pictures` are their bare names, and `names` the files that are left."""
        self._tree, self._pictures = tree, pictures
        self._illustrations = are_illustrations(list(filter(is_picture, names)))
        texts = (name for name in names if name.lower().endswith(CAPTION_ENDINGS))
        self._few_texts = sum(not _known_by_name(name) for name in texts) <= _MAX_NOTES

    def fate(self, name: str) -> Fate:
        ending, own = _ending(name)[1:], title(name)
        of_a_picture = owner(name) in self._pictures or stem(own) in self._pictures
        if is_picture(name):
            shown = self._illustrations or base(name) in self._readme
            return _harmless("an illustration") if shown else _unread(_UNLISTED)
        if _NAMED_AS_DATA.fullmatch(fold(base(name))) and not _known_by_name(name):
            return _unread(_DOCUMENT)
        if ending in _BY_ENDING or name.endswith("~"):
            return _harmless(_BY_ENDING.get(ending, "a program's own file"))
        if ending in _UNOPENED:
            if of_a_picture:
                return _harmless("the same picture is there in a common format")
            return _unread("pictures of this format cannot be read; convert it to PNG or JPEG")
        # Other trainers cache a picture's latents as `a_0512x0512_sdxl.npz`.
        cached = re.sub(r"_[0-9]+x[0-9]+_\w+$", "", own) in self._pictures
        if ending in _ARRAYS and (of_a_picture or cached):
            return _harmless("numbers that belong to one picture")
        head = self._tree.head(name, _HEAD_BYTES)
        if kind := format_of(head):
            return _unread(f"it is a {kind} picture; give its name the ending of one")
        if name.endswith(_LISTS) and self._content(name) in self._read_whole:
            return _harmless("a copy of a file that is read")
        if (text := _as_text(head)) is None:
            is_model = re.search("weight|model|checkpoint", own) and ending in _MODELS
            return _harmless("a model") if is_model else _unread(_PACKED)
        is_table = ending in ("csv", "tsv", "jsonl") and _CAPTION_FIELD.search(text)
        if not (of_a_picture or is_table or self._tree.root + name in self._tree.doubts):
            if re.fullmatch(_PROMPTS, own) and self._has_a_line_for_each(name):
                return _unread(_BY_LINE)
            if why := _known_by_name(name) or self._known_by_form(name, text):
                return _harmless(why)
        return self._by_content(name, text, of_a_picture)

    def _known_by_form(self, name: str, text: str) -> str | None:
        own = title(name)
        if _TELLING.search(own.replace("metadata", "")) or split_mentioned(own):
            return None
        if re.match(r'\s*\{\s*"', text) and not self._may_describe(text):
            return "no caption, class or split in it"
        lines = (line for _, line in numbered_lines(text))
        if any(map(is_picture, lines)):
            listed = {owner(line.replace("\\", "/")) for line in self._lines(name)}
            # A list of only some may be a split or a class.
            if self._tree.pictures and listed.issuperset(map(owner, self._tree.pictures)):
                return "a list of all the pictures"
        return None

    def _may_describe(self, json: str) -> bool:
        """A `description` beside no picture's name is that of the album or the data set."""
        fields = re.findall(r'"([^"\n]{1,200})"\s*:(?!\s*(?:""|null|\[\]))', json)
        named = set(filter(self._names_picture, _tokens(json)))
        return bool(
            len(named) > 1
            or any(f.isdigit() or split_called(f) or owner(f) in self._pictures for f in fields)
            or columns.matching(fields, (*columns.LABEL, *columns.SPLIT))
            or columns.caption_columns([f for f in fields if named or f != "description"])
        )

    def _lines(self, name: str) -> list[str]:
        text = _as_text(self._tree.head(name, MAX_LINES_BYTES)) or ""
        return [line for _, line in numbered_lines(text)]

    def _has_a_line_for_each(self, name: str) -> bool:
        """Beside pictures that have captions, that is chance."""
        fates = set(self._tree.fates.values())
        captioned = any(fate.verb == "read" and "captions" in fate.why for fate in fates)
        read = set(self._tree.pictures).difference(self._tree.unaccounted(self._tree.pictures))
        return not captioned and 1 < len(read) == len(self._lines(name))

    def _by_content(self, name: str, text: str, of_a_picture: bool) -> Fate:
        lower = name.lower()
        lines = [line for _, line in numbered_lines(text)]
        if not lines or lines in (["{}"], ["[]"]):
            return _harmless("empty")
        names_pictures = any(map(self._names_picture, _tokens(text)))
        is_ini, about_pictures = _is_ini(lines), of_a_picture or names_pictures
        if is_ini and about_pictures and any(map(_INI_CAPTION.match, lines)):
            return _unread(_DOCUMENT)
        is_settings = is_ini or (lower.endswith(_SETTINGS) and not about_pictures)
        if is_settings and not _TELLING.search(base(lower)):
            return _harmless("statistics or settings")
        if self._folders.issuperset(map(_letters, lines)) and not split_mentioned(base(name)):
            return _harmless("the names of classes")
        if self._tree.root + name in self._tree.doubts or _CAPTION_FIELD.search(text):
            return _unread(_ORPHAN if lower.endswith(CAPTION_ENDINGS) else _UNFIT)
        if lower.endswith(".cls"):
            return _unread("it holds a class, but belongs to no picture that is read")
        if of_a_picture:
            marked_up = lower.endswith((".xml", ".xmp", ".json")) or _XML.match(text)
            if marked_up or not any(map(is_language, lines)):
                return _harmless("no caption in it")
            if lower.endswith(CAPTION_ENDINGS):
                return _unread("it may hold captions, but is not where this layout keeps them")
            return _unread("it may hold captions; give it the ending .txt")
        own = title(name)
        if _TELLING.search(own) or split_mentioned(own):
            return _unread(_UNFIT)
        rows = lines[1:] or lines
        numeric = not any(map(is_language, rows))
        if names_pictures:
            if numeric and all(len(list(_tokens(row))) > 2 for row in rows[:-1] or rows):
                return _harmless("measurements of the pictures")
            return _unread(_UNFIT)
        if numeric and not is_language(lines[0]):
            return _harmless("no language in it")
        if lower.endswith(CAPTION_ENDINGS) and not lower.endswith(".md"):
            if self._has_a_line_for_each(name):
                return _unread(_BY_LINE)
            numbered = re.search("[0-9]", own)  # As pictures are.
            if numbered or not self._few_texts or _LIKE_A_CAPTION.match(lines[0].lower()):
                return _unread(_ORPHAN)
        return _harmless("it says nothing of the pictures")

    def _names_picture(self, token: str) -> bool:
        """A plain word or number is a picture's name only by chance."""
        if is_picture(token):
            return not _ILLUSTRATION.search(token.lower())
        unusual = re.search("[0-9]", token) and re.search("[a-z_]", token, re.IGNORECASE)
        return bool(unusual) and fold(token) in self._pictures

    @cached_property
    def _folders(self) -> set[str]:
        return {_letters(base(f[:-1])) for f in set(map(parent, self._tree.pictures))} - {""}

    @cached_property
    def _readme(self) -> set[str]:
        files = [name for name in self._tree.ending(".md") if "readme" in name.lower()]
        heads = (self._tree.head(name, _HEAD_BYTES).decode(errors="replace") for name in files)
        return set(re.findall(r'(?:\]\(|src=")[^)"]*?([^/)"]+)[)"]', "\n".join(heads)))

    @cached_property
    def _read_whole(self) -> set[bytes]:
        """The content of the lists and tables that were read."""
        files = self._tree.ending(*_LISTS)
        return set(map(self._content, set(files).difference(self._tree.unaccounted(files)))) - {b""}

    def _content(self, name: str) -> bytes:
        """But for line ends, which a checkout on Windows changes. Empty for a large file."""
        data = self._tree.head(name, 2**22)
        return data.replace(b"\r\n", b"\n") if len(data) < 2**22 else b""


def _known_by_name(name: str) -> str | None:
    return next((why for why, form in _BY_NAME.items() if re.fullmatch(form, title(name))), None)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", fold(text))


def _ending(name: str) -> str:
    return name[len(stem(name)) :].lower()


def _is_ini(lines: list[str]) -> bool:
    """The last line may have been cut."""
    starts = re.fullmatch(r"\[[^\[\]\"]+\]", lines[0]) and any("=" in line for line in lines)
    return bool(starts) and all(map(_INI_LINE.fullmatch, lines[:-1]))


def _as_text(head: bytes) -> str | None:
    if head.startswith(b"version https://git-lfs") or re.match(
        rb"\x80[\2-\5]|\([ld]p[01]\r?\n", head
    ):
        return None  # These stand for other data, or are pickles.
    try:
        return decode_text(
            head[: head.rfind(b"\n") // 2 * 2] if len(head) == _HEAD_BYTES else head, ""
        )
    except GanstackError:
        return None


def _tokens(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"""[^\s,;|"'\\/\[\]{}():<>#=]+""", text))
