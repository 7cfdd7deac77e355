"""Ranges of bytes from the members of a zip archive, with no file held open between reads."""

from __future__ import annotations

import struct
import threading
import zipfile
import zlib
from typing import IO, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from mxonnx.formats._files import Bytes, FormatError, InputFile, blaming, shown
from mxonnx.formats._limits import (
    MAX_INFLATED_BYTES,
    MAX_INFLATION_RATIO,
    MAX_MEMBERS,
    MAX_ZIP_DIRECTORY_BYTES,
)
from mxonnx.formats._metered import Metered
from mxonnx.formats._tensor import CHUNK_BYTES

_LOCAL_HEADER = struct.Struct("<4s22x2H")
_END_RECORD = struct.Struct("<4s6xH10x")
_COUNT_IS_ELSEWHERE = 0xFFFF
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_MIN_INPUT_BYTES = 4096


def list_members(file: InputFile) -> list[zipfile.ZipInfo]:
    with file.open() as stream:
        try:
            metered = cast("IO[bytes]", Metered(stream, MAX_ZIP_DIRECTORY_BYTES))
            with zipfile.ZipFile(metered) as archive:
                members = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, OverflowError, ValueError, struct.error):
            raise FormatError("it is a truncated or damaged zip archive") from None
        # zipfile takes a directory that stops early for a complete one.
        stream.seek(file.size - _END_RECORD.size)
        signature, count = _END_RECORD.unpack(stream.read(_END_RECORD.size))
        if signature == b"PK\5\6" and count not in (len(members), _COUNT_IS_ELSEWHERE):
            raise FormatError(f"it is damaged: it lists {len(members)} of its {count} members")
    return members


def open_members(file: InputFile, members: list[zipfile.ZipInfo]) -> list[Bytes]:
    if len(members) > MAX_MEMBERS:
        raise FormatError(f"it has {len(members):,} members (limit {MAX_MEMBERS:,})")
    if sum(member.compress_size for member in members) > file.size:
        raise FormatError("it is damaged: its members claim more bytes than it has")
    inflated = sum(m.file_size for m in members if m.compress_type != zipfile.ZIP_STORED)
    if inflated > MAX_INFLATED_BYTES:
        raise FormatError(
            f"it expands to {inflated:,} bytes (limit {MAX_INFLATED_BYTES >> 30} GiB). "
            "Save it without compression."
        )
    with file.open() as stream:
        return [_open(file, stream, member) for member in members]


def _open(file: InputFile, stream: BinaryIO, member: zipfile.ZipInfo) -> Bytes:
    what = f"member {shown(member.filename)}"
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise FormatError(f"{what} is encrypted")
    offset = _data_offset(stream, member, file.size)
    if offset is None or offset + member.compress_size > file.size:
        raise FormatError(f"it is damaged: {what} is not where the directory says")
    if member.compress_type == zipfile.ZIP_STORED:
        if member.file_size == member.compress_size:
            return _Stored(file, member, offset)
    elif member.compress_type != zipfile.ZIP_DEFLATED:
        raise FormatError(
            f"{what} uses compression method {member.compress_type}. "
            "Save it again with numpy.savez or numpy.savez_compressed."
        )
    elif member.file_size <= member.compress_size * MAX_INFLATION_RATIO:
        return _Deflated(file, member, offset)
    raise FormatError(
        f"{what} is damaged: {member.compress_size:,} bytes cannot hold {member.file_size:,}"
    )


def _data_offset(stream: BinaryIO, member: zipfile.ZipInfo, file_size: int) -> int | None:
    if not 0 <= member.header_offset <= file_size - _LOCAL_HEADER.size:
        return None
    stream.seek(member.header_offset)
    signature, name_length, extra_length = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))
    encoding = "utf-8" if member.flag_bits & _UTF8_FLAG else "cp437"
    name = stream.read(name_length).decode(encoding, "replace")
    if signature != b"PK\3\4" or name != member.orig_filename:
        return None
    return stream.tell() + int(extra_length)


class _Member:
    """Sums what is read in order, so that `check` reads only the rest."""

    def __init__(self, file: InputFile, member: zipfile.ZipInfo, offset: int) -> None:
        self.label = file.label
        self.size = member.file_size
        self._file = file
        self._member = member
        self._offset = offset
        self._lock = threading.Lock()
        self._summed_bytes = 0
        self._checksum = 0

    def read(self, offset: int, length: int) -> NDArray[np.uint8]:
        raise NotImplementedError

    def check(self) -> None:
        while (start := self._summed_bytes) < self.size:
            self.read(start, min(self.size - start, CHUNK_BYTES))

    def _verify(self, offset: int, data: memoryview) -> None:
        if offset <= self._summed_bytes < offset + len(data):
            self._checksum = zlib.crc32(data[self._summed_bytes - offset :], self._checksum)
            self._summed_bytes = offset + len(data)
        if self._summed_bytes == self.size and self._checksum != self._member.CRC:
            raise self._damaged("its checksum is wrong")

    def _damaged(self, cause: str) -> FormatError:
        return FormatError(f"member {shown(self._member.filename)} is damaged: {cause}")


class _Stored(_Member):
    def read(self, offset: int, length: int) -> NDArray[np.uint8]:
        data = self._file.read(self._offset + offset, length)
        with self._lock, blaming(self.label):
            self._verify(offset, data.data)
        return data


class _Deflated(_Member):
    """Resumes where the last read stopped, so reading in order inflates each byte once."""

    def __init__(self, file: InputFile, member: zipfile.ZipInfo, offset: int) -> None:
        super().__init__(file, member, offset)
        self._rewind()

    def read(self, offset: int, length: int) -> NDArray[np.uint8]:
        with self._lock, self._file.open() as stream:
            data = np.empty(length, np.uint8)
            if offset < self._produced:
                self._rewind()
            while self._produced < offset:
                self._inflate(stream, offset - self._produced)
            while (done := self._produced - offset) < length:
                piece = self._inflate(stream, length - done)
                data[done : done + len(piece)] = np.frombuffer(piece, np.uint8)
            # An inflater in use holds 40 kB, and a header is cheap to inflate again.
            if self._produced == self.size or self._produced < _MIN_INPUT_BYTES:
                self._rewind()
        return data

    def _rewind(self) -> None:
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        self._consumed = 0
        self._produced = 0

    def _inflate(self, stream: BinaryIO, wanted: int) -> bytes:
        wanted = min(wanted, CHUNK_BYTES)
        packed = self._inflater.unconsumed_tail
        if not packed:
            stream.seek(self._offset + self._consumed)
            remaining = self._member.compress_size - self._consumed
            packed = stream.read(min(max(wanted, _MIN_INPUT_BYTES), remaining))
            self._consumed += len(packed)
        try:
            piece = self._inflater.decompress(packed, wanted)
        except zlib.error as error:
            raise self._damaged(f"it does not decompress ({error})") from None
        if not piece and (self._inflater.eof or not packed):
            raise self._damaged("it is shorter than it claims")
        self._produced += len(piece)
        self._verify(self._produced - len(piece), memoryview(piece))
        return piece
