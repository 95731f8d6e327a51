"""Turns a file's bytes into the text that is counted: UTF-8, less a leading byte order mark, line ends as they are."""

import codecs
import re
from collections.abc import Iterable, Iterator

from zenbat.errors import InvalidRequest

# Counting lines adds a tenth to the time of a large job, so further on an error gives only the offset.
_BYTES_WITH_LINE_NUMBERS = 64 * 2**20
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1f]")


class NotUtf8(InvalidRequest):
    pass


class Binary(NotUtf8):
    """Not text in any 8-bit encoding. In a folder, such a file is skipped."""


def refuse_utf_16(start: bytes) -> None:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise NotUtf8("not UTF-8 text: it starts as UTF-16 does; save the file as UTF-8")
    _refuse_nul(start, 0)


def _refuse_nul(block: bytes, offset: int) -> None:
    # UTF-16 with no byte order mark is often valid UTF-8, and would count about twice.
    if (index := block.find(0)) >= 0:
        raise Binary(
            f"not UTF-8 text: a NUL byte at offset {offset + index}, as in UTF-16 or a binary file; save text as UTF-8"
        )


def decode_blocks(blocks: Iterable[bytes]) -> Iterator[str]:
    """The text of consecutive blocks of bytes, which may be cut anywhere."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    offset, started = 0, False
    line: int | None = 1
    try:
        for block in blocks:
            if offset:
                _refuse_nul(block, offset)
            else:
                refuse_utf_16(block)
            offset += len(block)
            text = decoder.decode(block)
            line = line + text.count("\n") if line and offset <= _BYTES_WITH_LINE_NUMBERS else None
            yield text if started else text.removeprefix("\ufeff")
            started = started or bool(text)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        place = f"at offset {offset - len(error.object) + error.start}"
        if line:
            line += error.object.count(b"\n", 0, error.start)
            place = f"on line {line}, {place}"
        kind = Binary if _CONTROL.search(error.object) else NotUtf8
        raise kind(f"not UTF-8 text: byte 0x{error.object[error.start]:02X} {place}; save the file as UTF-8") from None
