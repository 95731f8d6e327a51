"""Keeps users' text from acting on the terminal."""


def printable(text: str) -> str:
    """One line, with control characters escaped."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
