"""What the agent gives up before it starts anything. Every process of the sandbox inherits it."""

import ctypes
import errno
import os
import resource
import signal
import struct

from workers.agent.protocol import NOBODY

# System call numbers are x86-64's.
OUTLIVES_A_CELL = {
    "shmget": 29,
    "semget": 64,
    "msgget": 68,
    "mq_open": 240,
    "add_key": 248,
    "request_key": 249,
    "keyctl": 250,
}
ESCAPES_ACCOUNTING = {
    "memfd_create": 319,
    "memfd_secret": 447,
    "io_uring_setup": 425,
    "bpf": 321,
    "perf_event_open": 298,
    "userfaultfd": 323,
    "clone3": 435,  # a filter cannot read its flags; callers fall back on clone
}
# Without fallocate, nothing fills the disk faster than the watchdog looks, and etcd's logs stay sparse.
# An extended attribute on the scratch folder itself would survive the wipe.
UNSUPPORTED_ON_SCRATCH = {
    "fallocate": 285,
    "setxattr": 188,
    "lsetxattr": 189,
    "fsetxattr": 190,
    "setxattrat": 463,
}
MAKES_NAMESPACES = {"unshare": 272, "setns": 308}
SLOWS_THE_AGENT = {
    "setpriority": 141,
    "sched_setparam": 142,
    "sched_setscheduler": 144,
    "sched_setaffinity": 203,
    "ioprio_set": 251,
    "sched_setattr": 314,
}
CLONE, CLONE_NAMESPACE_FLAGS = 56, 0x7E020000
PRLIMIT = 302

AUDIT_ARCH_X86_64, X32_CALL = 0xC000003E, 0x40000000
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16  # offsets in struct seccomp_data
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 4, 22, 38, 2

# A backstop against a fork bomb that outruns the watchdog. The kernel counts it for all sandboxes together.
TASKS_BACKSTOP = 16384
OPEN_FILES = 4096

Instruction = tuple[int, int, int, int]  # code, jump if true, jump if false, operand


def confine() -> None:
    if os.getuid() == 0:  # bubblewrap, started by root
        os.setgroups([])
        os.setresgid(NOBODY, NOBODY, NOBODY)
        os.setresuid(NOBODY, NOBODY, NOBODY)
    os.umask(0o022)
    # From inside its namespace, process 1 receives only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_NPROC, TASKS_BACKSTOP)
    _lower(resource.RLIMIT_NOFILE, OPEN_FILES)
    _prctl(PR_SET_DUMPABLE, 0)  # closes /proc/1/fd, /proc/1/mem and ptrace to the steps
    _prctl(PR_SET_NO_NEW_PRIVS, 1)
    instructions = _filter()
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    program = ctypes.create_string_buffer(struct.pack("HP", len(instructions), ctypes.addressof(code)))
    _prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))


def _filter() -> list[Instruction]:
    def fail(error: int) -> Instruction:
        return (RETURN, 0, 0, FAIL_WITH | error)

    allow = (RETURN, 0, 0, ALLOW)
    program = [(LOAD, 0, 0, ARCHITECTURE), (IF_EQUAL, 1, 0, AUDIT_ARCH_X86_64), fail(errno.ENOSYS)]
    program += [(LOAD, 0, 0, NUMBER), (IF_ANY_BIT, 0, 1, X32_CALL), fail(errno.ENOSYS)]
    for calls, error in (
        (OUTLIVES_A_CELL | ESCAPES_ACCOUNTING, errno.ENOSYS),
        (UNSUPPORTED_ON_SCRATCH, errno.EOPNOTSUPP),
        (MAKES_NAMESPACES | SLOWS_THE_AGENT, errno.EPERM),
    ):
        for number in calls.values():
            program += [(IF_EQUAL, 0, 1, number), fail(error)]
    # No clone into new namespaces, and no prlimit on a process other than the caller.
    for number, refused_bits in ((CLONE, CLONE_NAMESPACE_FLAGS), (PRLIMIT, 0xFFFFFFFF)):
        program += [(IF_EQUAL, 0, 4, number), (LOAD, 0, 0, FIRST_ARGUMENT)]
        program += [(IF_ANY_BIT, 0, 1, refused_bits), fail(errno.EPERM), allow]
    return [*program, allow]


def _lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    if hard != resource.RLIM_INFINITY:
        value = min(value, hard)
    resource.setrlimit(limit, (value, value))


def _prctl(option: int, first: int, second: int = 0) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(*map(ctypes.c_ulong, (option, first, second, 0, 0))):
        raise OSError(ctypes.get_errno(), f"prctl {option} was refused")
