import random
import sqlite3
from contextlib import closing

import pytest
from support import upfix

from upfix.store.contents import get_content, put_contents
from upfix.store.database import FORMAT_VERSION, open_store


def test_versions_of_a_file_are_kept_once_and_take_little_room(tmp_path):
    text = random.Random(0).randbytes(50_000)
    versions = [(f"blob{number}", text + bytes([number])) for number in range(200)]
    with open_store(tmp_path) as store:
        put_contents(store, versions + versions)
        assert all(get_content(store, blob) == content for blob, content in versions)
        assert store.sql.execute("SELECT sum(length(data)) FROM packs").fetchone()[0] < 5 * len(text)


def test_reading_a_content_unpacks_little_of_other_files(tmp_path):
    contents = [(f"blob{number}", bytes([number]) * (20_000 + 30_000 * (number % 3))) for number in range(100)]
    with open_store(tmp_path) as store:
        put_contents(store, contents)
        assert all(get_content(store, blob) == content for blob, content in contents)
        assert store.sql.execute("SELECT max(start + size) FROM contents").fetchone()[0] < 400_000


def test_a_failed_transaction_leaves_nothing(tmp_path):
    with open_store(tmp_path) as store:
        with pytest.raises(KeyboardInterrupt), store.transaction():
            put_contents(store, [("a", b"lost")])
            assert get_content(store, "a") == b"lost"
            raise KeyboardInterrupt
        put_contents(store, [("b", b"kept")])
        assert (get_content(store, "a"), get_content(store, "b")) == (None, b"kept")


def test_a_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    path, home = tmp_path / "store.sqlite", {"UPFIX_HOME": str(tmp_path)}
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    assert "upgrade upfix" in upfix("stats", env=home, status=2).stderr
    path.write_bytes(b"not a database" * 100)
    assert "cannot use the store" in upfix("stats", env=home, status=2).stderr
    assert path.read_bytes() == b"not a database" * 100
