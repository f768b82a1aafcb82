"""Finding files by the names that people give them in lists and tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from ganstack.data.reading.storage import is_safe
from ganstack.data.reading.tree import base, fold, is_picture, parent, stem


class Finder:
    """Finds the file that an index or a table means, but never one of several that it may mean.

    Letter case, the extension, the kind of slash and leading folders may all differ.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = set(names)

    @cached_property
    def _whole(self) -> dict[str, str | None]:
        return _unique((form, name) for name in self._names for form in _forms(name))

    @cached_property
    def _tails(self) -> dict[str, str | None]:
        forms = ((form, name) for name in self._names for form in _forms(name))
        return _unique((tail, name) for form, name in forms for tail in _tails(form))

    def has(self, name: str) -> bool:
        return name in self._exact

    def find_all(self, references: Iterable[str], folders: Sequence[str]) -> dict[str, str | None]:
        """As `find`, but a file that is missing is never taken for its namesake.

        Where a reference gives another folder or extension than the file has, the other
        references tell whether the file was moved or converted, or is a different one.
        """
        found = {reference: self.find(reference, folders) for reference in references}
        claims, known_roots = defaultdict(list), set()
        for reference, name in found.items():
            if name:
                claims[name].append(reference)
                if "/" in reference and _same_folder(reference, name):
                    known_roots.add(_root(reference))
        # With several folders on both sides, they say what a picture shows.
        folders_count = all(len(set(map(parent, side))) > 1 for side in (claims, found))

        def is_another(reference: str, name: str) -> bool:
            rivals = [other for other in claims[name] if fold(other) != fold(reference)]
            forms = {fold(base(other)) for other in (reference, *rivals) if is_picture(other)}
            if (
                len(forms) > 1
                and is_picture(reference)
                and fold(base(reference)) != fold(base(name))
            ):
                return True
            if "/" not in reference.removeprefix("./") or _same_folder(reference, name):
                return False
            if _root(reference) in known_roots or folders_count:
                return True
            # A path from another machine may well stand beside a relative one to the same file.
            return any(is_safe(reference) or not is_safe(rival) for rival in rivals)

        return {
            reference: None if name and is_another(reference, name) else name
            for reference, name in found.items()
        }

    def find(self, reference: str, folders: Iterable[str] = ("",)) -> str | None:
        """`folders` are where to look first, each with its final slash."""
        reference = reference.replace("\\", "/").removeprefix("./")
        guesses = [folder + reference for folder in folders]
        for guess in guesses:
            if guess in self._exact:
                return guess
        for guess in guesses:
            if found := self._whole.get(fold(guess)):
                return found
        # A path from another machine, or from another folder, says little about leading folders.
        shortened = self._whole if is_safe(reference) else self._tails
        forms = _forms(reference) if is_picture(reference) else (fold(reference),)
        for form in forms:
            if form in self._tails:
                return self._tails[form]
            for tail in _tails(form):
                if tail in shortened:
                    return shortened[tail]
        return None


def _same_folder(reference: str, name: str) -> bool:
    return base(parent(fold(reference))[:-1]) == base(parent(fold(name))[:-1])


def _root(reference: str) -> str:
    """The folder above its own."""
    return parent(parent(fold(reference))[:-1])


def _forms(name: str) -> tuple[str, str]:
    folded = fold(name)
    return folded, stem(folded)


def _tails(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """A mapping in which a key with several values has None."""
    mapping: dict[str, str | None] = {}
    for key, value in pairs:
        mapping[key] = value if mapping.get(key, value) == value else None
    return mapping
