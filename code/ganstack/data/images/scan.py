"""One pass over many pictures: in threads, in order, in bounded memory, with a progress bar."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from rich.progress import MofNCompleteColumn

from ganstack.data.images.decode import BadPicture
from ganstack.data.record import Problem
from ganstack.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNK = 8
_MOST_THREADS = 8


def scan(
    work: Callable[[Item], Result], items: Sequence[Item], title: str, workers: int = 0
) -> Generator[Result | Problem, None, None]:
    """`work(item)` for each item, or the problem if it raises `BadPicture`."""

    def attempt(index: int) -> Result | Problem:
        try:
            return work(items[index])
        except BadPicture as error:
            return Problem(error.place, error.cause)

    def chunk(start: int) -> list[Result | Problem]:
        return [attempt(index) for index in range(start, min(start + _CHUNK, len(items)))]

    threads = workers or min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads, "pictures") as pool, progress(MofNCompleteColumn()) as bar:
        task = bar.add_task(title, total=len(items))
        starts = deque(range(0, len(items), _CHUNK))
        ahead: deque[Future[list[Result | Problem]]] = deque()
        while starts or ahead:
            while starts and len(ahead) < 2 * threads:
                ahead.append(pool.submit(chunk, starts.popleft()))
            results = ahead.popleft().result()
            bar.advance(task, len(results))
            yield from results
