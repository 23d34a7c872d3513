"""Takes values from parsed documents. Any of them may be missing, or of another type than its format says."""

import posixpath
import re
from typing import Any

from upfix.identify.claims import Claim


def about_folder(path: str, **facts: Any) -> Claim:
    return Claim(posixpath.dirname(path), path, "declares it", **facts)


def product_in_cpe(name: str) -> str:
    return first_match(r"^cpe:(?:/|2\.3:)[aoh]:([^:]+:[^:]+)", name)


def first_match(pattern: str, text: str) -> str:
    return found[1] if (found := re.search(pattern, text)) else ""


def fields_of(text: str) -> dict[str, str]:
    """The first value of each `Key: value` line, by its key in lower case."""
    return {key.lower(): value.strip() for key, value in reversed(re.findall(r"(?m)^(\w[\w -]*+):(.*)", text))}


def load_yaml(text: str) -> object:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)  # it makes only lists, tables and text
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def as_object(document: object) -> object:
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def value_at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    return found.strip() if isinstance(found := value_at(value, *keys), str) else ""


def list_at(value: object, *keys: str) -> list[object]:
    return found if isinstance(found := value_at(value, *keys), list) else []
