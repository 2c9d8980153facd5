"""Replacing a file so that a crash leaves either the old one or the new."""

import errno
import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from .._errors import invalid_value
from .._inputs.checks import file_name

# Windows refuses to replace a file while a reader, or a virus scanner, has it open.
_PAUSES_BEFORE_RETRIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0) if sys.platform == "win32" else ()


def replace_file(path: str | os.PathLike[str], pieces: Iterable[bytes | memoryview]) -> None:
    """Write beside the target, sync, and rename."""
    name = file_name(path)
    target = os.path.realpath(name)
    if not os.path.basename(name) or os.path.isdir(target):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if os.path.exists(target) and not os.path.isfile(target):
        raise invalid_value(
            "path", name, "is not a regular file, and would be replaced; give another"
        )
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".dwindle-{os.urandom(8).hex()}.tmp")
    try:
        with open(
            temporary, "xb", opener=lambda path, flags: _create_like(target, path, flags)
        ) as file:
            file.writelines(pieces)
            file.flush()
            _sync(file.fileno())
        _rename(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            error.filename = name
        raise
    # Makes the rename durable where a folder can be synced.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _create_like(target: str, path: str, flags: int) -> int:
    """A new file with the target's owner and permissions, as far as the system allows."""
    try:
        old = os.stat(target)
    except FileNotFoundError:
        return os.open(path, flags, 0o666)
    descriptor = os.open(path, flags, old.st_mode & 0o777)
    if sys.platform != "win32":
        # Only root may give a file away, but a member may still keep its group.
        for owner in (old.st_uid, -1):
            with suppress(OSError):
                os.chown(path, owner, old.st_gid)
                break
    with suppress(OSError):
        os.chmod(path, old.st_mode & 0o777)
    return descriptor


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's cache
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _rename(source: str, target: str) -> None:
    for pause in _PAUSES_BEFORE_RETRIES:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    return os.replace(source, target)
