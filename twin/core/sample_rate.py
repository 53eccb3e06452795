"""The true rate of a sound file. A time-expanded recording has a false one in its header, and GUANO metadata tells."""

import struct
from pathlib import Path

from guano import GuanoFile

from twin.core.errors import InputError


def true_rate(path: Path, header_rate: int) -> int:
    try:
        fields = GuanoFile.from_string(_guano_chunk(path))
        return int(float(fields.get("Samplerate") or 0) or header_rate * float(fields.get("TE") or 1))
    except ValueError:
        raise InputError(f"{path}: its GUANO metadata is damaged; remove it, or give the rate with --rate.") from None


def _guano_chunk(path: Path) -> bytes:
    """guano's own reader refuses float and multichannel WAV files."""
    with path.open("rb") as file:
        if file.read(12)[8:] != b"WAVE":
            return b""
        while len(header := file.read(8)) == 8:
            name, size = struct.unpack("<4sI", header)
            if name == b"guan":
                return file.read(min(size, 2**20))
            file.seek(size + size % 2, 1)
    return b""
