"""Keeping BLAS to one thread while parties compute.

Parties multiply many small matrices, often side by side. BLAS's own threads then spin on each
other, which can make a fit ten times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_libraries = cache(ThreadpoolController)  # the search takes as long as a small fit's steps
_users = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is process-wide, so the first party in sets it and the last one out lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
