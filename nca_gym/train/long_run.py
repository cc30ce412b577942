"""What every long run needs: a folder of its own, one torch thread, and a Ctrl-C that waits for a safe moment."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from nca_gym.errors import InputError

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_SECONDS = 30
PROGRESS_BAR = "{percentage:3.0f}%|{bar:20}| {remaining} left{postfix}"


def claim_folder(folder: Path, products: list[str], overwrite: bool) -> None:
    """Make sure that a new run can write the files matching `products` there without losing an old run's."""
    old = [file for pattern in [CHECKPOINT, *products] for file in folder.glob(pattern)]
    if old and not overwrite:
        raise InputError(f"{folder} already holds a run; pass --resume, --overwrite or another --out")
    folder.mkdir(parents=True, exist_ok=True)
    for file in old:
        file.unlink()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Tensors here are tiny. More threads only spin against the kernel's, and make sums depend on the machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, and is raised when the block ends. A second one is raised at once."""
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield requested
        return

    def request(*_: object) -> None:
        requested.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, request)
    try:
        yield requested
    finally:
        signal.signal(signal.SIGINT, before)
    if requested.is_set():
        raise KeyboardInterrupt
