"""Runs long work on another thread, so that this one can show its progress and hear Ctrl-C."""

from __future__ import annotations

import sys
import threading
from typing import Callable, Generic, TypeVar, Union

from ._native import Job, bytes_in_words

T = TypeVar("T")

#: Whether to draw a bar, or a function that gets the stage, the bytes that are done, and their total.
Progress = Union[bool, Callable[[str, int, int], object]]

SECONDS_BETWEEN_UPDATES = 0.1
#: Less work than this is finished before anybody could read a bar.
MIN_BYTES_FOR_BAR = 64 << 20
BAR_WIDTH = 30


class Bar:
    """One line on standard error, which is drawn again and again. A notebook understands that too."""

    def __init__(self) -> None:
        self.width = 0

    @staticmethod
    def can_be_seen() -> bool:
        return sys.stderr is not None and ("ipykernel" in sys.modules or sys.stderr.isatty())

    def draw(self, stage: str, done: int, total: int) -> None:
        if total < MIN_BYTES_FOR_BAR or done == total:
            return
        filled = "#" * (BAR_WIDTH * done // total)
        line = f"{stage:9} [{filled:{BAR_WIDTH}}] {bytes_in_words(done)}/{bytes_in_words(total)}"
        self.width = max(self.width, len(line))
        print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.width > 0:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)


class Worker(threading.Thread, Generic[T]):
    """Keeps the result of its work, or the exception."""

    result: T

    def __init__(self, work: Callable[[Job], T]) -> None:
        # Work that was given up, such as a request that gets no answer, must not keep Python from exiting.
        super().__init__(name="ggufix", daemon=True)
        self.work = work
        self.job = Job()
        self.error: BaseException | None = None
        self.ended = threading.Event()

    def run(self) -> None:
        try:
            self.result = self.work(self.job)
        except BaseException as error:  # noqa: BLE001, because the thread that waits raises it again.
            self.error = error
        finally:
            self.ended.set()


def log(note: str) -> None:
    # Importing it takes some milliseconds, which the command should not pay.
    import logging

    logging.getLogger("ggufix").warning("%s", note)


def run(work: Callable[[Job], T], progress: Progress = False, *, writes: bool = False) -> T:
    """Returns the result of `work`.

    Ctrl-C, or an exception from `progress`, stops the work. If it `writes`, it is given the time to clean up, unless
    Ctrl-C is pressed again.
    """
    bar = Bar()
    show: Callable[[str, int, int], object] | None = None
    if callable(progress):
        show = progress
    elif progress and Bar.can_be_seen():
        show = bar.draw

    worker = Worker(work)
    try:
        worker.start()
        has_ended = False
        while not has_ended:
            has_ended = worker.ended.wait(SECONDS_BETWEEN_UPDATES)
            for note in worker.job.take_notes():
                log(note)
            status = worker.job.status()
            if show is not None and status is not None:
                show(*status)
    except BaseException:
        worker.job.cancel()
        while writes and worker.is_alive() and not worker.ended.wait(SECONDS_BETWEEN_UPDATES):
            pass
        raise
    finally:
        bar.clear()
    if worker.error is not None:
        raise worker.error
    return worker.result
