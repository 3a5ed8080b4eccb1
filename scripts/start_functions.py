"""Prints crates/cli/start-functions.txt: the functions that `run` and `exec` call.

It takes a static x86-64 release binary that has its symbols, and runs a copy with a breakpoint on
every function. Run it as root, in a Git repository.
"""

import ctypes
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

TRACE_ME, CONTINUE, GET_REGISTERS, SET_REGISTERS, DETACH, SET_OPTIONS = 0, 7, 12, 13, 17, 0x4200
FOLLOW_CHILDREN_AND_EXEC = 0b11110
WAIT_FOR_THREADS = 0x40000000
INSTRUCTION_POINTER = 16
BREAKPOINT = 0xCC

ptrace = ctypes.CDLL(None).ptrace
ptrace.argtypes = [ctypes.c_long] * 4


def functions(binary: Path) -> dict[int, str]:
    """Each Rust function's symbol, by its place in the file."""
    table = subprocess.check_output(["readelf", "-W", "--segments", "--syms", binary], text=True)
    ((offset, address),) = re.findall(r"LOAD +(\w+) (\w+) .* R E ", table)
    shift = int(offset, 16) - int(address, 16)
    found = re.findall(r": (\w+) +\w+ FUNC .* (_ZN\S+17h\w{16}E|_R\w+)", table)
    return {int(place, 16) + shift: symbol for place, symbol in found}


def step_over(pid: int, trapped: Path, original: bytes) -> int:
    """Removes the breakpoint that the process has met, and returns its place in the file."""
    registers = (ctypes.c_ulong * 27)()
    ptrace(GET_REGISTERS, pid, 0, ctypes.addressof(registers))
    registers[INSTRUCTION_POINTER] -= 1
    ptrace(SET_REGISTERS, pid, 0, ctypes.addressof(registers))
    maps = Path(f"/proc/{pid}/maps").read_text()
    ((start, offset),) = re.findall(rf"(\w+)-\w+ r-xp (\w+) .* {re.escape(str(trapped))}", maps)
    address: int = registers[INSTRUCTION_POINTER]
    place = address - int(start, 16) + int(offset, 16)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), original[place : place + 1], address)
    return place


def called(trapped: Path, original: bytes, *words: str) -> list[int]:
    if (first := os.fork()) == 0:
        ptrace(TRACE_ME, 0, 0, 0)
        os.execv(trapped, ["belljar", *words])
    os.waitpid(first, 0)
    ptrace(SET_OPTIONS, first, 0, FOLLOW_CHILDREN_AND_EXEC)
    ptrace(CONTINUE, first, 0, 0)
    places: list[int] = []
    known = {first}
    while True:
        pid, status = os.waitpid(-1, WAIT_FOR_THREADS)
        if not os.WIFSTOPPED(status):
            if pid != first:
                continue
            if status != 0:
                raise SystemExit(f"`belljar {' '.join(words)}` failed")
            return places
        number, is_event = os.WSTOPSIG(status), status >> 16 or pid not in known
        known.add(pid)
        if is_event:
            ptrace(CONTINUE, pid, 0, 0)
        elif number == signal.SIGTRAP:
            # A helper may be killed meanwhile.
            with suppress(ProcessLookupError, ValueError):
                places.append(step_over(pid, trapped, original))
            ptrace(CONTINUE, pid, 0, 0)
        else:
            # One that stops itself must stay stopped for its parent.
            ptrace(DETACH if number == signal.SIGSTOP else CONTINUE, pid, 0, number)


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    original, known = binary.read_bytes(), functions(binary)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BELLJAR_HOME"] = f"{folder}/state"
        trapped, code = Path(folder, "belljar"), bytearray(original)
        for place in known:
            code[place] = BREAKPOINT
        trapped.write_bytes(code)
        trapped.chmod(0o755)
        subprocess.run([binary, "create", "live"], check=True, stdout=sys.stderr)
        try:
            places = called(trapped, original, "exec", "live", "true")
            places += called(trapped, original, "run", "true")
        finally:
            subprocess.run([binary, "rm", "live"], check=True, stdout=sys.stderr)
    print("\n".join(dict.fromkeys(known[place] for place in places)))


if __name__ == "__main__":
    main()
