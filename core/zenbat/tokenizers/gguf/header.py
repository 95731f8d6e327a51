"""Reads the table of keys and values at the start of a GGUF file. The weights are never touched.

The `gguf` package would take 8 s and 580 MB for a large vocabulary, as it makes an array of each string.
"""

import math
import mmap
import struct
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from zenbat.errors import ModelUnavailable

_MAGIC, _VERSIONS = b"GGUF", (2, 3)
_STRING, _ARRAY = 8, 9
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")
_CUT = "it is cut short or damaged; download it again"


class _Array(NamedTuple):
    kind: int
    length: int
    start: int
    end: int


@dataclass(frozen=True)
class Header:
    path: Path
    # Arrays are left in the file until `array` is asked for one.
    values: dict[str, Any]

    def get[T, D](self, key: str, kind: type[T], default: D) -> T | D:
        value = self.values.get(key, default)
        if value is not default and not isinstance(value, kind):
            raise ModelUnavailable(f"{self.path}: {key} is not of the type that GGUF gives it")
        return value

    def array(self, key: str) -> list[Any]:
        """Empty if there is none."""
        if (array := self.get(key, _Array, None)) is None:
            return []
        with self.path.open("rb") as file:
            file.seek(array.start)
            data = file.read(array.end - array.start)
        if array.kind != _STRING:
            return list(struct.unpack(f"<{array.length}{_SCALARS[array.kind]}", data))
        strings, end, length_at = [], 0, _LENGTH.unpack_from
        for _ in range(array.length):
            start = end + 8
            end = start + length_at(data, end)[0]
            strings.append(data[start:end].decode(errors="replace"))
        return strings


def read_header(path: Path) -> Header:
    try:
        status = path.stat()
        return _read_header(path, status.st_size, status.st_mtime_ns)
    except (OSError, ValueError) as error:
        raise ModelUnavailable(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    except struct.error, OverflowError, KeyError:
        raise ModelUnavailable(f"cannot read {path}: {_CUT}") from None


@lru_cache(maxsize=16)
def _read_header(path: Path, size: int, _modified: int) -> Header:
    with path.open("rb") as file:
        if (start := file.read(len(_MAGIC))) != _MAGIC:
            hint = "; it is a Git LFS pointer, so run `git lfs pull`" if start == b"vers" else ""
            raise ValueError(f"it is not a GGUF file{hint}")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            reader = _Reader(data, len(_MAGIC))
            (version,) = reader.take("I")
            if version not in _VERSIONS:
                which = "big-endian" if version >= 2**24 else f"of version {version}"
                raise ValueError(f"it is {which}, and only little-endian files of GGUF 2 and 3 can be read")
            tensors, keys = reader.take("QQ")
            values = {reader.string(): reader.value(*reader.take("I")) for _ in range(keys)}
            header = Header(path, values)
            if (parts := header.get("split.count", int, 1)) > 1:
                raise ValueError(f"it is one of {parts} parts; join them with `llama-gguf-split --merge`")
            if max((reader.tensor_end() for _ in range(tensors)), default=0) + reader.position > size:
                raise ValueError(_CUT)
            return header


class _Reader:
    def __init__(self, data: mmap.mmap, position: int) -> None:
        self._data = data
        self.position = position

    def take(self, format: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{format}", self._data, self.position)
        self.position += struct.calcsize(f"<{format}")
        return values

    def string(self) -> str:
        data: bytes = self.take(f"{self.take('Q')[0]}s")[0]
        return data.decode(errors="replace")

    def value(self, kind: int) -> Any:
        if kind != _ARRAY:
            return self.string() if kind == _STRING else self.take(_SCALARS[kind])[0]
        kind, length = self.take("IQ")
        start = end = self.position
        if kind == _STRING:
            data, length_at = self._data, _LENGTH.unpack_from
            for _ in range(length):
                end += 8 + length_at(data, end)[0]
        else:
            end += length * struct.calcsize(_SCALARS[kind])
        self.position = end
        return _Array(kind, length, start, end)

    def tensor_end(self) -> int:
        """From the start of the weights. Other kinds than 32-bit and 16-bit floats take at least a bit a weight."""
        self.string()
        *shape, kind, offset = self.take(f"{self.take('I')[0]}QIQ")
        return int(offset + math.prod(shape) * {0: 32, 1: 16, 30: 16}.get(kind, 1) // 8)
