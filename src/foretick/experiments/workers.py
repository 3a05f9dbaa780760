"""Jobs in this process, in several, or on a Ray cluster, with the same results."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from pickle import PicklingError

import torch

from foretick import progress
from foretick.errors import SettingsError, TrainingError

# Reads a folder and adds files to it. It touches nothing else, so the folder can travel.
Work = Callable[[Path], None]

ATTEMPTS = 3
MOST_UNASKED = 4


class Workers:
    """Works in this process. Subclasses send the work elsewhere."""

    def run(self, work: Work, folders: Sequence[Path], label: str) -> Iterator[Path]:
        """Do `work` on each folder, and yield each as it is finished."""
        if folders:
            with progress.task(label, len(folders)) as advance:
                for folder in self._finished(work, folders):
                    advance(1)
                    yield folder

    def close(self) -> None:
        pass

    def _finished(self, work: Work, folders: Sequence[Path]) -> Iterator[Path]:
        for folder in folders:
            perform(work, folder)
            yield folder


class Processes(Workers):
    def __init__(self, count: int) -> None:
        self._count, self._stack = count, ExitStack()
        self._pool: ProcessPoolExecutor | None = None

    def close(self) -> None:
        self._stack.close()
        self._pool = None

    def _finished(self, work: Work, folders: Sequence[Path]) -> Iterator[Path]:
        _check_sendable(work)
        left, losses = list(folders), 0
        while left:
            try:
                self._pool = self._pool or self._stack.enter_context(_pool(self._count))
                sent = {self._pool.submit(perform, work, folder): folder for folder in left}
                for future in as_completed(sent):
                    future.result()
                    left.remove(sent[future])
                    losses = 0
                    yield sent[future]
            except BrokenProcessPool as error:
                self.close()
                if (losses := losses + 1) == ATTEMPTS:
                    raise TrainingError(
                        f"The workers stopped {ATTEMPTS} times without finishing a run. If memory "
                        "ran out, repeat the command with fewer --workers: finished runs are "
                        'kept. A script must start them under `if __name__ == "__main__":`.'
                    ) from error
                progress.say("A worker was lost. The unfinished runs go on from their checkpoints.")


def perform(work: Work, folder: Path) -> None:
    with one_thread(), progress.shown_on(progress.Display()):
        work(folder)


@contextmanager
def one_thread() -> Iterator[None]:
    """How torch shares a sum among threads changes its last digits, and so the decisions."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def local_workers(count: int | None) -> Workers:
    """None: one for each core that torch would use, up to MOST_UNASKED, since each takes memory."""
    if count is None:
        count = min(torch.get_num_threads(), MOST_UNASKED)
    if count < 1:
        raise SettingsError(f"--workers is {count}; it must be 1 or more.")
    return Workers() if count == 1 else Processes(count)


@contextmanager
def _pool(count: int) -> Iterator[ProcessPoolExecutor]:
    context = multiprocessing.get_context("spawn")
    watched, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _start_worker, (watched,))
    try:
        yield pool
    finally:
        held.close()
        pool.shutdown(cancel_futures=True)
        watched.close()


def _start_worker(lifeline: Connection) -> None:
    """A worker ends when its driver lets go or is killed, so that none is left holding a folder."""

    def watch() -> None:
        wait([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _check_sendable(work: Work) -> None:
    try:
        ForkingPickler.dumps(work)
    except (PicklingError, AttributeError, TypeError) as error:
        raise SettingsError(
            "Your own inputs and reward cannot be sent to other processes. Define them with `def` "
            "at the top level of a module, or use workers=1."
        ) from error
