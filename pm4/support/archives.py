"""The files in a zip or tar archive, read in memory."""

import io
import posixpath
from collections.abc import Iterator
from typing import IO

from pm4.support import limits
from pm4.support.errors import InputError, LimitError


def is_archive(data: bytes) -> bool:
    return data.startswith((b"PK\3\4", b"PK\5\6")) or data[257:262] == b"ustar"


def _opened(data: bytes) -> Iterator[tuple[str, IO[bytes] | None]]:
    """None stands for what is no regular file."""
    if data.startswith(b"PK"):
        import zipfile

        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            yield from (
                (member.filename, None if member.is_dir() else zipped.open(member)) for member in zipped.infolist()
            )
    else:
        import tarfile

        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            yield from ((member.name, tar.extractfile(member) if member.isreg() else None) for member in tar)


def members(data: bytes, name: str) -> dict[str, bytes]:
    """By path, without what macOS adds."""
    found, left = {}, limits.UNPACKED_BYTES
    try:
        for count, (path, file) in enumerate(_opened(data)):
            if count >= limits.ARCHIVE_MEMBERS:
                raise LimitError(f"{name} has more than the limit of {limits.ARCHIVE_MEMBERS:,} members")
            if file and not posixpath.basename(path).startswith(("._", ".DS_Store")):
                content = io.BytesIO()
                while left >= 0 and (chunk := file.read(limits.MIB)):
                    left -= content.write(chunk)
                if left < 0:
                    raise LimitError(
                        f"{name} unpacks to more than the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB"
                    )
                found[path] = content.getvalue()
    except LimitError:
        raise
    except Exception as error:  # Each library has errors of its own, with no common base.
        raise InputError(f"{name}: the archive is damaged, cut short or encrypted ({error})") from None
    if not found:
        raise InputError(f"{name} is an archive with no file in it")
    return found
