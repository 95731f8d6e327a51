"""Turns a file's bytes into the text that is counted: UTF-8, less a leading byte order mark, line ends as they are."""

import codecs
from collections.abc import Iterable, Iterator

from zenbat.errors import InvalidRequest

# Counting lines adds a tenth to the time of a large job, so further on an error gives only the offset.
_BYTES_WITH_LINE_NUMBERS = 64 * 2**20


class NotUtf8(InvalidRequest):
    pass


def decode_blocks(blocks: Iterable[bytes]) -> Iterator[str]:
    """The text of consecutive blocks of bytes, which may be cut anywhere."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    offset, started = 0, False
    line: int | None = 1
    try:
        for block in blocks:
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
        raise NotUtf8(
            f"not UTF-8 text: byte 0x{error.object[error.start]:02X} {place}; save the file as UTF-8"
        ) from None
