"""Rows as JSON Lines or Parquet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import msgspec
from msgspec import inspect

from upfix.dataset.rows import Row
from upfix.errors import MissingExtraError

Write = Callable[[Row], object]

_GROUP_BYTES = 32 << 20


@contextmanager
def json_lines(stream: BinaryIO, row_type: type[Row]) -> Iterator[Write]:
    # Some readers also end a line at these, which JSON leaves unescaped.
    def write(row: Row) -> None:
        line = msgspec.json.encode(row)
        for separator in "" if line.isascii() else "\x85\u2028\u2029":
            line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
        stream.write(line + b"\n")

    yield write


@contextmanager
def parquet(stream: BinaryIO, row_type: type[Row]) -> Iterator[Write]:
    try:
        import pyarrow as pa  # type: ignore[import-untyped]
        import pyarrow.parquet as pq  # type: ignore[import-untyped]
    except ImportError as error:
        raise MissingExtraError("parquet") from error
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
