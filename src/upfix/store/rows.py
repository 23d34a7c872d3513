"""The JSON in a row, which SQLite does not check for damage."""

import json
from typing import TypeVar

import msgspec

from upfix.errors import StoreError

Shape = TypeVar("Shape")


def encoded(value: object) -> str:
    # Unlike msgspec, json keeps the surrogates of a file name that is not UTF-8.
    return json.dumps(msgspec.to_builtins(value))


def decoded(data: str | bytes, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(json.loads(data), shape)
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        raise StoreError(f"the store is damaged; move store.sqlite aside, and collect again ({error})") from error
