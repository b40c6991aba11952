"""Write a picture's display size into a Matroska or WebM header, which PyAV has no way to ask FFmpeg for.

The video track is written with a placeholder for a title, whose bytes are then used, so nothing else moves.
"""

from fractions import Fraction
from pathlib import Path

PLACEHOLDER = "faceward: room for the display size"
_TITLE, _VIDEO, _VOID = b"\x53\x6e", b"\xe0", b"\xec"
_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT = b"\x54\xb0", b"\x54\xba", b"\x54\xb2"
_PIXELS, _RATIO = 0, 3


def set_display_size(path: Path, width: Fraction, height: int) -> None:
    # WebM can give the size only in whole pixels. Matroska can give the exact ratio.
    unit = _PIXELS if path.suffix.lower() == ".webm" else _RATIO
    size = (round(width), height) if unit == _PIXELS else (width / height).as_integer_ratio()
    with path.open("r+b") as file:
        head = file.read(2**20)
        title = _TITLE + bytes([0x80 | len(PLACEHOLDER)]) + PLACEHOLDER.encode()
        start = head.index(title)
        rest, rewritten = head[start + len(title) :], b""
        while not rest.startswith(_VIDEO):
            name, content, rest = _split(rest)
            rewritten += _element(name, content)
        _, settings, rest = _split(rest)
        values = {_DISPLAY_WIDTH: size[0], _DISPLAY_HEIGHT: size[1], _DISPLAY_UNIT: unit}
        video = b"".join(_element(name, value.to_bytes(4)) for name, value in values.items())
        while settings:
            name, content, settings = _split(settings)
            if name not in values:
                video += _element(name, content)
        rewritten += _element(_VIDEO, video)
        spare = len(head) - len(rest) - start - len(rewritten)
        file.seek(start)
        file.write(rewritten + _element(_VOID, bytes(spare - 2)))


def _split(data: bytes) -> tuple[bytes, bytes, bytes]:
    """The first EBML element's id and content, and what follows it. Leading zero bits give a number's length."""
    id_length = 9 - data[0].bit_length()
    size_length = 9 - data[id_length].bit_length()
    start = id_length + size_length
    end = start + int.from_bytes(data[id_length:start]) - (1 << 7 * size_length)
    return data[:id_length], data[start:end], data[end:]


def _element(name: bytes, content: bytes) -> bytes:
    length = 1 if len(content) < 127 else 2
    return name + (len(content) | 1 << 7 * length).to_bytes(length) + content
