"""Turns a file's bytes into the text that is counted: UTF-8, less a leading byte order mark, line ends as they are."""

import codecs
from collections.abc import Iterable, Iterator

from zenbat.errors import InvalidRequest


class NotUtf8(InvalidRequest):
    pass


def decode_blocks(blocks: Iterable[bytes]) -> Iterator[str]:
    """The text of consecutive blocks of bytes, which may be cut anywhere."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    offset, line, started = 0, 1, False
    try:
        for block in blocks:
            offset += len(block)
            text = decoder.decode(block)
            line += text.count("\n")
            yield text if started else text.removeprefix("\ufeff")
            started = started or bool(text)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        offset -= len(error.object) - error.start
        raise NotUtf8(
            f"not UTF-8 text: byte 0x{error.object[error.start]:02X} on line {line}, at offset {offset}; "
            "save the file as UTF-8"
        ) from None
