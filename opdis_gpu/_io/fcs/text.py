"""The keywords of an FCS file, which are edited in place so that all other bytes are kept."""

import re
from collections.abc import Mapping


def decode(raw: bytes) -> str:
    """FCS 3.1 asks for UTF-8; older instruments write in their computer's code page."""
    if raw.isascii():
        return raw.decode().strip()
    from charset_normalizer import from_bytes

    # A name is too short to judge by its letters. Shown only the leading blanks, the library
    # takes the first of these encodings in which all of it is valid.
    encodings = ["utf_8", "cp1252", "latin_1"]
    return str(
        from_bytes(b" " * 8 + raw, steps=1, chunk_size=8, cp_isolation=encodings).best()
    ).strip()


def show(raw: bytes) -> str:
    """A keyword's value, fit for a message."""
    return repr(raw[:40].decode(errors="replace"))


def whole_number(raw: bytes) -> int | None:
    match = re.fullmatch(rb"0*(\d{1,19})(?:\.0*)?", raw[:100].strip(b" \0"))
    return int(match[1]) if match else None


class Text:
    """A TEXT segment: its first byte separates keywords and values, and is doubled inside them."""

    def __init__(self, raw: bytes) -> None:
        self._delimiter = delimiter = raw[:1]
        if not delimiter or delimiter.isalnum() or delimiter == b"$":
            raise ValueError("Its TEXT segment does not start with a delimiter, so it is damaged.")
        # The first delimiter ends a keyword. So "key//next" is an empty value, which the standard
        # forbids and instruments write, while in a value "//" stays an escaped delimiter.
        pair = re.compile(rb"([^@]++)@((?:[^@]++|@@)*+)(@?)".replace(b"@", b"\\x%02x" % raw[0]))
        self.values: dict[str, bytes] = {}
        self._spans: list[tuple[str, int, int]] = []
        end, closed = 1, True
        while match := pair.match(raw, end):
            key = match[1].strip().upper().decode(errors="replace")
            self.values.setdefault(key, match[2].replace(2 * delimiter, delimiter).strip(b" \0"))
            self._spans.append((key, *match.span(2)))
            end, closed = match.end(), bool(match[3])
        self._raw = raw[:end] if closed else raw + delimiter

    def edited(self, changes: Mapping[str, int | str]) -> bytes:
        """The segment with these values, without its padding. New keywords go first."""
        delimiter = self._delimiter
        values = {
            key: str(value).encode().replace(delimiter, 2 * delimiter)
            for key, value in changes.items()
        }
        parts = [delimiter]
        for key, value in values.items():
            if key not in self.values:
                # After a keyword, most readers take a delimiter for an escaped one.
                space = b" " if value.startswith(delimiter) or not value else b""
                parts += [key.encode(), delimiter, space, value, delimiter]
        done = 1
        for key, start, stop in self._spans:
            if key in changes:
                parts += [self._raw[done:start], values[key]]
                done = stop
        return b"".join([*parts, self._raw[done:]])
