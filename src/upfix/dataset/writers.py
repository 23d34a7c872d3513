"""Rows as JSON Lines or Parquet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec import inspect

from upfix.dataset.rows import CommitRow, FileRow, FunctionRow, HunkRow, LineRow, PairRow, Row, StatementRow
from upfix.errors import MissingExtraError

Write = Callable[[Row], object]

_GROUP_BYTES = 32 << 20


@contextmanager
def json_lines(stream: BinaryIO, row_type: type[Row]) -> Iterator[Write]:
    yield lambda row: stream.write(_json_line(row))


def is_exported_side(path: Path, side: str) -> bool:
    """Is the file that side of a split, as upfix writes it? Its rows show that, so a split's folder needs no mark."""
    if not path.stat().st_size:  # a killed export may leave one, and nothing is lost with it
        return True
    return _is_parquet_side(path, side) if path.suffix == ".parquet" else _is_json_side(path, side)


def _json_line(row: object) -> bytes:
    line = msgspec.json.encode(row)
    # Some readers also end a line at these, which JSON leaves unescaped.
    for separator in "" if line.isascii() else "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return line + b"\n"


def _is_json_side(path: Path, side: str) -> bool:
    with path.open("rb") as lines:
        for line in lines:
            try:
                row = msgspec.json.decode(line, type=dict)
            except (msgspec.DecodeError, UnicodeDecodeError):
                return False
            if not _are_row_fields(list(row)) or row["split"] != side or _json_line(row) != line:
                return False
    return True


def _is_parquet_side(path: Path, side: str) -> bool:
    pa, pq = _pyarrow()
    try:
        with pq.ParquetFile(path) as file:
            # pandas and Hugging Face leave metadata in what they save.
            if file.schema_arrow.metadata or not _are_row_fields(file.schema_arrow.names):
                return False
            return set(file.read(["split"])["split"].to_pylist()) <= {side}
    except pa.ArrowException:
        return False


def _are_row_fields(names: list[str]) -> bool:
    kinds = (CommitRow, FileRow, FunctionRow, HunkRow, LineRow, PairRow, StatementRow)
    return any(tuple(names) == kind.__struct_fields__ for kind in kinds)


def _pyarrow() -> tuple[Any, Any]:
    try:
        import pyarrow as pa  # type: ignore[import-untyped]
        import pyarrow.parquet as pq  # type: ignore[import-untyped]
    except ImportError as error:
        raise MissingExtraError("parquet") from error
    return pa, pq


@contextmanager
def parquet(stream: BinaryIO, row_type: type[Row]) -> Iterator[Write]:
    pa, pq = _pyarrow()
    # Declared, not inferred: a set in which a column is all null must have the same schema as the others.
    schema = pa.schema(_arrow_type(pa, inspect.type_info(row_type)))
    group: list[dict[str, Any]] = []
    size = 0

    def flush() -> None:
        nonlocal size
        writer.write_table(pa.Table.from_pylist(group, schema))
        group.clear()
        size = 0

    def write(row: Row) -> None:
        nonlocal size
        if size >= _GROUP_BYTES:
            flush()
        group.append(msgspec.to_builtins(row))
        size += len(msgspec.msgpack.encode(row))

    with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        yield write
        flush()


def _arrow_type(pa: Any, kind: inspect.Type) -> Any:
    if isinstance(kind, inspect.StructType):
        return pa.struct([(field.name, _arrow_type(pa, field.type)) for field in kind.fields])
    if isinstance(kind, inspect.ListType):
        return pa.list_(_arrow_type(pa, kind.item_type))
    if isinstance(kind, inspect.UnionType):
        return _arrow_type(pa, kind.types[0])
    plain = {inspect.StrType: pa.string, inspect.IntType: pa.int64, inspect.FloatType: pa.float64}
    return plain.get(type(kind), pa.bool_)()
