"""A script that confines itself and then becomes a command: `landlock.py [WRITABLE_FOLDER...] -- COMMAND...`.

It needs neither namespaces nor privileges, so it works where bubblewrap is blocked. Landlock keeps writes inside the
given folders. Its network rules are of no use here: they cover TCP only from ABI 4 (Linux 6.7), and UDP and Unix
sockets much later. So a seccomp filter refuses to make sockets at all, which is the same on every kernel. The filter
also stands in for the rules on truncation and signals that older kernels lack.
"""

import ctypes
import errno
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import landlockpy
import pyseccomp  # type: ignore[import-untyped]
from landlockpy import AccessFS, AccessNet, Ruleset, Scope
from pyseccomp import MASKED_EQ, NE, Arch, Arg

_READING = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.READ_DIR
_WRITABLE_DEVICES = ("/dev/null", "/dev/zero", "/dev/full")
# A 32-bit program has system calls of its own. The filter ends a program whose architecture it does not know.
_ARCH_32_BIT = {Arch.X86_64: Arch.X86, Arch.AARCH64: Arch.ARM}
_SOCKET_TYPE_MASK = 0xF
_INT_MASK = 0xFFFF_FFFF
_CAPABILITY_VERSION_3 = 0x20080522

Refusal = tuple[str, int, Sequence[Arg]]
"""A system call, the error that it gets, and the conditions on its arguments."""


def confine(writable: Sequence[str]) -> None:
    """Confine this process, and all that it starts, for good."""
    if not landlockpy.supported():
        sys.exit("the kernel does not offer it")
    changing = landlockpy.fs_for_abi(landlockpy.abi_version()) & ~_READING
    with Ruleset(handled_fs=changing, handled_net=AccessNet.NONE, scoped=Scope.SIGNAL) as ruleset:
        for folder in writable:
            ruleset.allow_path(folder, changing)
        for device in filter(os.path.exists, _WRITABLE_DEVICES):
            ruleset.allow_path(device, AccessFS.WRITE_FILE | AccessFS.IOCTL_DEV)
        if Path("/dev/tty").exists():
            # The keeper gives up the user's terminal by an ioctl, after which no command can open this.
            ruleset.allow_path("/dev/tty", AccessFS.IOCTL_DEV)
        ruleset.restrict()
    refusals = [*_socket_refusals()]
    if AccessFS.TRUNCATE not in changing:
        refusals += _truncation_refusals()
    if Scope.SIGNAL not in ruleset.scoped:
        # kill(-1, …) signals every process of the user, and is one mutation away from kill(pid, …).
        refusals.append(("kill", errno.EPERM, [Arg(0, MASKED_EQ, _INT_MASK, _INT_MASK)]))
    _load_filter(refusals)
    _drop_capabilities()


def _socket_refusals() -> Iterator[Refusal]:
    yield "socket", errno.EACCES, []
    # Runtimes use a connected pair as a pipe. But one end of a pair for datagrams can send to any Unix socket.
    yield "socketpair", errno.EACCES, [Arg(0, NE, socket.AF_UNIX)]
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        yield "socketpair", errno.EACCES, [Arg(1, MASKED_EQ, _SOCKET_TYPE_MASK, kind)]
    # io_uring makes sockets without a system call. On ENOSYS, programs do without it.
    yield "io_uring_setup", errno.ENOSYS, []


def _truncation_refusals() -> Iterator[Refusal]:
    """The ways to empty a file without opening it for writing."""
    yield "truncate", errno.EACCES, []
    yield "truncate64", errno.EACCES, []
    for call, flags_argument in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            yield call, errno.EACCES, [Arg(flags_argument, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, mode | os.O_TRUNC)]
    # Its flags are behind a pointer, where a filter cannot see them.
    yield "openat2", errno.ENOSYS, []


def _load_filter(refusals: Sequence[Refusal]) -> None:
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    if arch := _ARCH_32_BIT.get(pyseccomp.system_arch()):
        rules.add_arch(arch)
    for call, error, conditions in refusals:
        rules.add_rule(pyseccomp.ERRNO(error), call, *conditions)
    rules.load()


def _drop_capabilities() -> None:
    """For root, as in a container. Landlock has set no_new_privs, so no program gets them back."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    empty_sets = (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, empty_sets) != 0:
        raise OSError(ctypes.get_errno(), "capabilities cannot be dropped")


def main(arguments: Sequence[str]) -> None:
    split = arguments.index("--")
    confine(arguments[:split])
    os.execv(arguments[split + 1], list(arguments[split + 1 :]))


if __name__ == "__main__":
    main(sys.argv[1:])
