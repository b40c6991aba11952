"""CSV that a spreadsheet shows as text, and CSV as people save it from one."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from faceward_core.errors import InputError
from faceward_core.files import check_input, write_text

MAX_MEGABYTES = 100
_FORMULA_START = r"'*[=+\-@\t\r]"


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA_START, cell) else cell for cell in row]
        for row in rows
    )
    return stream.getvalue()


def plain_cell(cell: str) -> str:
    """Without the apostrophe that `csv_text` adds."""
    return re.sub(f"^'(?={_FORMULA_START})", "", cell)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_text(path, csv_text([header, *rows]))


def read_records(
    path: Path, required: Sequence[str], optional: Sequence[str], for_extra_cells: str
) -> list[tuple[int, dict[str, str]]]:
    """The rows below the header, by line number. `for_extra_cells` is the advice for a row that is too long."""
    check_input(path)
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise InputError(path, f"is over the limit of {MAX_MEGABYTES} MB for a list of photos")
    try:
        return _records(path.read_text(encoding="utf-8-sig"), required, optional, for_extra_cells)
    except UnicodeDecodeError as error:
        raise InputError(path, "is not UTF-8 text; save it as CSV UTF-8") from error
    except (ValueError, csv.Error) as error:
        raise InputError(path, str(error)) from error


def _records(
    text: str, required: Sequence[str], optional: Sequence[str], for_extra_cells: str
) -> list[tuple[int, dict[str, str]]]:
    """The separator is the one that makes a header appear."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = ([plain_cell(cell.strip()) for cell in row] for row in reader)
        lowered = ([cell.lower() for cell in row] for row in rows)
        header = next((names for names in lowered if set(required) <= set(names)), None)
        if header is None:
            continue
        if repeated := [name for name in (*required, *optional) if header.count(name) > 1]:
            raise ValueError(f"line {reader.line_num}: the column {repeated[0]} appears twice")
        records = []
        for row in filter(any, rows):
            if any(row[len(header) :]):
                raise ValueError(f"line {reader.line_num}: more cells than columns; {for_extra_cells}")
            records.append((reader.line_num, dict(zip(header, row, strict=False))))
        return records
    raise ValueError(f"has no header row with the columns {', '.join(required)}")


def check_record(record: dict[str, str], required: Sequence[str], version: int) -> None:
    """Raises ValueError. The column `version` may be absent or empty."""
    if not re.fullmatch(rf"({version}([.,]0+)?)?", record.get("version", "")):
        raise ValueError(f"version {record['version']} is not known; this faceward reads version {version}")
    if empty := [name for name in required if not record.get(name)]:
        raise ValueError(f"the column {empty[0]} is empty")


def path_in(cell: str, folder: Path) -> Path:
    return folder / cell.replace("\\", "/")
