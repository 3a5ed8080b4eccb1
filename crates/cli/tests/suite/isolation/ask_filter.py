"""Prints what the sandbox's seccomp filter does with each argument: a call's name, then numbers.

The kernel refuses many of these calls by itself, with the same error. So a second filter hands each
to a thread that answers it. An error from the first filter outranks that, and no call is carried out.
"""

import ctypes
import errno
import platform
import struct
import sys
import threading

# On x86-64, and on the architectures that share the generic table.
NUMBERS = {
    "add_key": (248, 217),
    "bpf": (321, 280),
    "chmod": (90,),
    "clone": (56, 220),
    "clone3": (435, 435),
    "creat": (85,),
    "delete_module": (176, 106),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "finit_module": (313, 273),
    "getpid": (39, 172),
    "init_module": (175, 105),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "keyctl": (250, 219),
    "mknod": (133,),
    "mknodat": (259, 33),
    "open": (2,),
    "open_by_handle_at": (304, 265),
    "openat": (257, 56),
    "openat2": (437, 437),
    "perf_event_open": (298, 241),
    "prlimit64": (302, 261),
    "request_key": (249, 218),
    "seccomp": (317, 277),
    "setns": (308, 268),
    "socket": (41, 198),
    "syslog": (103, 116),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
    "x32_getpid": (0x40000027, 0x40000027),
}
# A question's sixth argument is its number xor this, which tells it from Python's own calls.
MARK = 0x0BE11000
ANSWER = 4242
LOAD, XOR, TO_X, IF_X, RETURN = 0x20, 0xA4, 0x07, 0x1D, 0x06
NOTIFY, ALLOW = 0x7FC00000, 0x7FFF0000
SET_FILTER, NEW_LISTENER = 1, 8
RECEIVE, SEND = 0xC0502100, 0xC0182101

libc = ctypes.CDLL(None, use_errno=True)


def number(name: str) -> int:
    return NUMBERS[name][platform.machine() != "x86_64"]


def call(*numbers: int) -> int:
    return int(libc.syscall(*map(ctypes.c_long, numbers)))


def listen() -> int:
    steps = [(LOAD, 0, 0, 0), (XOR, 0, 0, MARK), (TO_X, 0, 0, 0), (LOAD, 0, 0, 56)]
    steps += [(IF_X, 0, 1, 0), (RETURN, 0, 0, NOTIFY), (RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    listener = call(number("seccomp"), SET_FILTER, NEW_LISTENER, ctypes.addressof(program))
    assert listener >= 0, errno.errorcode[ctypes.get_errno()]
    return listener


def answer(listener: int) -> None:
    while True:
        question = ctypes.create_string_buffer(80)
        if libc.ioctl(listener, ctypes.c_ulong(RECEIVE), question) == 0:
            reply = question.raw[:8] + struct.pack("qiI", ANSWER, 0, 0)
            libc.ioctl(listener, ctypes.c_ulong(SEND), reply)


def ask(question: str) -> str:
    name, *words = question.split()
    arguments = [int(word, 0) for word in words] + [0] * (5 - len(words))
    if call(number(name), *arguments, number(name) ^ MARK) == ANSWER:
        return "through"
    return errno.errorcode[ctypes.get_errno()]


threading.Thread(target=answer, args=[listen()], daemon=True).start()
for asked in sys.argv[1:]:
    print(f"{asked}: {ask(asked)}")
