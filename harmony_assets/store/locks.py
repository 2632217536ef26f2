"""Asking whether a live process holds a lock. A killed one holds none."""

from filelock import BaseFileLock, Timeout


def is_held(lock: BaseFileLock) -> bool:
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True
