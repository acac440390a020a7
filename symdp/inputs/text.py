"""Read a user's file as text, within a size limit, and say where in it a mistake is."""

import logging
import os
from pathlib import Path

from bs4.dammit import UnicodeDammit

from symdp.errors import InputError, Unsupported
from symdp.inputs.files import note_input

MEGABYTE = 1_000_000

# The decoder logs a complaint about an empty or binary file, which gets a clearer error of its own.
logging.getLogger(UnicodeDammit.__module__).addHandler(logging.NullHandler())


class located:
    """Start the message of a refusal with the place in a file that caused it.

    A class, since a long file enters it for every row, and a generator takes four times as long.
    """

    def __init__(self, where: object) -> None:
        self._where = where

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error and isinstance(error, InputError | Unsupported):
            raise type(error)(f"{self._where}: {error}") from error


def check_size(path: object, size: int, limit: int) -> None:
    """Refuse a file that is past a limit."""
    if size > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit / MEGABYTE:g} MB.")


def read_text(path: str | os.PathLike[str], limit: int) -> str:
    """The text of a file of at most ``limit`` bytes, in an encoding that editors and spreadsheets write."""
    note_input(path)
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    check_size(path, len(data), limit)
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path}: this is not a text file. Unpack it, or save it as plain text in UTF-8.")
    return text
