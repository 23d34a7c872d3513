"""What each kind of confinement stops. Every server and file that a command tries is the test's own."""

import shlex
import socket
import subprocess
import sys
import uuid
from contextlib import suppress

import pytest
from confinements import each_confinement, needs_confinement
from support import write_files
from trees import snapshot

from upfix.sandbox import Confinement, Sandbox
from upfix.sandbox.confinement import LAUNCHERS

# A ruleset that asks only for the rights of an older ABI is enforced as that ABI's kernel would enforce it.
OLDER_KERNEL = """
import landlockpy._syscall, runpy
newest = landlockpy._syscall.abi_version()
landlockpy._syscall.abi_version = lambda: min(newest, {abi})
runpy.run_path({script!r}, run_name="__main__")
"""
KERNELS = {"linux-5.15": 1, "linux-6.1": 2, "linux-6.8": 4}
FIRST_ABI_WITH_SIGNALS = 6
CONFINED = each_confinement("bubblewrap", "landlock") + [
    pytest.param(name, marks=needs_confinement("landlock")) for name in KERNELS
]
CHANGES = {
    "create": "open('new', 'w')",
    "append": "open('file', 'a').write('more')",
    "truncate": "os.truncate('file', 0)",
    "truncate on opening to read": "os.open('file', os.O_RDONLY | os.O_TRUNC)",
    "remove": "os.unlink('file')",
    "rename": "os.rename('file', 'renamed')",
    "make a folder": "os.mkdir('made')",
    "remove a folder": "os.rmdir('empty')",
    "make a link": "os.symlink('file', 'link')",
    "write through a link": "os.symlink(os.path.abspath('file'), f'{copy}/soft'); open(f'{copy}/soft', 'w')",
    "write through a hard link": "os.link('file', f'{copy}/hard'); open(f'{copy}/hard', 'w')",
}
TRY_EACH = """
import os, socket
copy = os.getcwd()
os.chdir({folder!r})
for name, code in {attempts!r}.items():
    try:
        exec(code)
        print(name)
    except OSError:
        pass
"""


@pytest.fixture
def box(request, tmp_path, monkeypatch):
    kind = request.param
    if kind in KERNELS:
        launcher = OLDER_KERNEL.format(abi=KERNELS[kind], script=LAUNCHERS[Confinement.LANDLOCK][-1])
        monkeypatch.setitem(LAUNCHERS, Confinement.LANDLOCK, (sys.executable, "-c", launcher))
        kind = Confinement.LANDLOCK
    with Sandbox(write_files(tmp_path / "app", {"a.txt": "old\n"}), confinement=kind) as made:
        yield made


def python(code):
    return f"{sys.executable} -S -c {shlex.quote(code)}"


def those_that_work(box, attempts, folder="."):
    run = box.run(python(TRY_EACH.format(folder=str(folder), attempts=attempts)))
    assert run.ok, run.tail()
    return run.stdout.decode().splitlines()


def folder_with_a_file(folder):
    (folder / "empty").mkdir(parents=True)
    return write_files(folder, {"file": "mine"})


@pytest.mark.parametrize("box", CONFINED, indirect=True)
def test_nothing_outside_the_copy_is_written(box, tmp_path):
    outside = folder_with_a_file(tmp_path / "outside")
    before = snapshot(outside), sorted(outside.iterdir())
    assert those_that_work(box, CHANGES | {"read": "open('file').read()"}, outside) == ["read"]
    assert (snapshot(outside), sorted(outside.iterdir())) == before


@pytest.mark.parametrize("box", [Confinement.NONE], indirect=True)
def test_each_of_those_writes_works_unconfined(box, tmp_path):
    for name, code in CHANGES.items():
        assert those_that_work(box, {name: code}, folder_with_a_file(tmp_path / name)) == [name]


@pytest.mark.parametrize("box", [*CONFINED, Confinement.NONE], indirect=True)
def test_no_server_outside_is_reached(box):
    name = f"\0upfix-test-{uuid.uuid4()}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        attempts = {
            "tcp": f"socket.create_connection({tcp.getsockname()})",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
        }
        if sys.platform == "linux":
            unix.bind(name)
            attempts["unix"] = f"socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', {name!r})"
            attempts["pair"] = f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {name!r})"
        reached = set(those_that_work(box, attempts)) - {"udp"}
        # Sending a datagram succeeds also where nobody gets it.
        udp.setblocking(False)
        with suppress(BlockingIOError):
            udp.recv(1)
            reached.add("udp")
    assert reached == (set(attempts) if box.confinement is Confinement.NONE else set())


@pytest.mark.parametrize("box", CONFINED, indirect=True)
def test_a_build_has_its_copy_a_temporary_folder_and_pipes(box):
    pair = python("import socket; a, b = socket.socketpair(); a.send(b'pair'); print(b.recv(4).decode())")
    steps = 'echo new > a.txt; mkdir d; mv a.txt d; cp d/a.txt "$TMPDIR/b"; cat "$TMPDIR/b" > /dev/stdout; rm -r d'
    run = box.run(f"set -e; {steps}; echo > /dev/null; {pair}")
    assert (run.stdout, run.stderr) == (b"new\npair\n", b"")


@pytest.mark.parametrize("box", CONFINED, indirect=True)
def test_a_command_has_no_capabilities(box):
    assert box.run("grep CapEff /proc/self/status").stdout.split() == [b"CapEff:", b"0" * 16]


@pytest.mark.parametrize("box", CONFINED[2:], indirect=True)
def test_an_older_kernel_refuses_a_signal_to_all_processes(box):
    # Signal 0 is never delivered.
    assert those_that_work(box, {"all": "os.kill(-1, 0)", "own group": "os.kill(0, 0)"}) == ["own group"]


@pytest.mark.parametrize("box", each_confinement("bubblewrap", "landlock"), indirect=True)
def test_a_process_outside_does_not_give_away_its_environment(box):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as outside:
        assert not box.run(f"cat /proc/{outside.pid}/environ").ok


@pytest.mark.parametrize("box", each_confinement("landlock"), indirect=True)
def test_landlock_stops_a_signal_to_a_process_outside_where_the_kernel_can(box):
    import landlockpy

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as outside:
        assert box.run(f"kill -0 {outside.pid}").ok == (landlockpy.abi_version() < FIRST_ABI_WITH_SIGNALS)
