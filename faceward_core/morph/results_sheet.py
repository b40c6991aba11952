"""The spreadsheet of `detect`. Rows are only ever added, so a run that was stopped goes on from what is there."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from faceward_core.errors import InputError
from faceward_core.files import marked, write_text
from faceward_core.morph.calibration import Calibration
from faceward_core.morph.findings import Finding
from faceward_core.morph.spreadsheets import check_record, csv_text, plain_cell

SHEET_VERSION = 1
_FIELDS = (
    *("path", "page", "pages", "portrait", "portraits", "verdict", "score", "reason", "live", "same_person"),
    *("turned", "face_width", "sha256", "live_sha256", "detector", "faceward", "judged_at"),
)
_COLUMNS = (*_FIELDS, "version")
# Without the byte order mark, Excel garbles every name that is not ASCII.
_HEADER = "\ufeff" + csv_text([_COLUMNS])
is_results_sheet = marked(f"^(\ufeff)?{','.join(_COLUMNS)}\r?\n")
_FINDING = TypeAdapter(Finding)


def _key(finding: Finding) -> tuple[str | None, ...]:
    """A file that has changed, or that can be read at last, is a new one."""
    return finding.path, finding.sha256, finding.live, finding.live_sha256


class ResultsSheet:
    """All its rows are from one detector, so that one set of error rates holds for them."""

    def __init__(self, path: Path, stream: BinaryIO, detector: str, calibration: Calibration) -> None:
        self.path, self._stream, self._detector, self._calibration = path, stream, detector, calibration
        self._finished: dict[tuple[str | None, ...], list[Finding]] = {}
        self._unfinished: list[Finding] = []
        stream.readline()
        end = stream.tell()
        for number, line in enumerate(iter(stream.readline, b""), 2):
            if line.endswith(b"\n") and self._note(self._parse(line, number)):
                end = stream.tell()
        # What follows is a torn line, or some pages of a file, which is judged again.
        self._unfinished = []
        stream.truncate(stream.seek(end))

    @property
    def files(self) -> int:
        return len(self._finished)

    def earlier(self, finding: Finding) -> list[Finding] | None:
        """All rows of the same file and capture, if they are there."""
        return self._finished.get(_key(finding))

    def add(self, finding: Finding) -> None:
        try:
            self._stream.write(
                csv_text([[*(getattr(finding, name) for name in _FIELDS), SHEET_VERSION]]).encode()
            )
            self._stream.flush()
        except OSError as error:
            raise InputError(self.path, f"could not be written: {error.strerror}") from error
        self._note(finding)

    def _note(self, finding: Finding) -> bool:
        """Whether this row ends its file."""
        rows = self._unfinished
        is_first = (finding.page, finding.portrait) == (1, 1)
        if bool(rows) == is_first or (rows and _key(rows[0]) != _key(finding)):
            raise InputError(self.path, f"the rows of {finding.path} were moved or deleted; name a new file")
        rows.append(finding)
        if (finding.page, finding.portrait) != (finding.pages, finding.portraits):
            return False
        self._finished[_key(finding)], self._unfinished = rows, []
        return True

    def _parse(self, line: bytes, number: int) -> Finding:
        try:
            record = dict(zip(_COLUMNS, map(plain_cell, next(csv.reader([line.decode()]))), strict=True))
            check_record(record, ["path", "verdict"], SHEET_VERSION)
            finding = _FINDING.validate_python({name: record[name] or None for name in _FIELDS})
        except (ValueError, csv.Error) as error:
            cause = f"line {number} is not as this faceward writes it; name a new file"
            raise InputError(self.path, cause) from error
        if not finding.detector:
            return finding
        if finding.detector != self._detector:
            raise InputError(self.path, f"line {number} was judged by another detector; name a new file")
        return replace(finding, band=self._calibration.band_for(finding.face_width or 0))


@contextmanager
def open_sheet(path: Path, detector: str, calibration: Calibration) -> Iterator[ResultsSheet]:
    """Any other file at `path` is replaced, so the caller checks that first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire(blocking=False)
    except Timeout as error:
        raise InputError(path, "another run is writing it") from error
    with lock:
        if not (path.exists() and is_results_sheet(path)):
            write_text(path, _HEADER)
        with path.open("r+b") as stream:
            yield ResultsSheet(path, stream, detector, calibration)
