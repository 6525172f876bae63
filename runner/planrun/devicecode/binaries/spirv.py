"""SPIR-V. It names no architecture: the driver compiles it for whichever GPU is there."""

from __future__ import annotations

from planrun.devicecode.archs import SPIRV
from planrun.devicecode.binaries.byte_view import ByteView
from planrun.devicecode.binaries.model import Container, Form, Image, Module

MAGIC = b"\x03\x02\x23\x07"

_HEADER_BYTES = 20
_MEMORY_MODEL, _ENTRY_POINT, _CAPABILITY, _FUNCTION, _FUNCTION_END, _FUNCTION_CALL = 14, 15, 17, 54, 56, 57
_FUNCTION_OPERAND = {_ENTRY_POINT: 2, _FUNCTION: 2, _FUNCTION_CALL: 3}
_BETWEEN_FUNCTIONS = (_FUNCTION, 8, 12, 317)  # also OpLine, OpExtInst and OpNoLine


def read_module(data: ByteView) -> tuple[Module, int]:
    """Read a SPIR-V module and measure it.

    A module does not state its length. It counts as whole once every function that it refers to has been seen.
    """
    major, first_opcode = data.unpack("<6xB13xH", 0, "the SPIR-V header")
    if major != 1 or first_opcode != _CAPABILITY:
        raise data.bad("corrupt: the SPIR-V header is wrong")
    defined: set[int] = set()
    used: set[int] = set()
    has_memory_model = in_function = False
    position = _HEADER_BYTES
    while position < data.size:
        if defined and not in_function and int.from_bytes(data.peek(2, position), "little") not in _BETWEEN_FUNCTIONS:
            break
        opcode, words = data.unpack("<HH", position, "a SPIR-V instruction")
        if not words:
            raise data.bad(f"corrupt: the SPIR-V instruction at byte {position} has no length")
        instruction = data.part(position, 4 * words, "a SPIR-V instruction")
        if opcode in _FUNCTION_OPERAND:
            (function,) = instruction.unpack("<I", 4 * _FUNCTION_OPERAND[opcode], "a SPIR-V operand")
            (defined if opcode == _FUNCTION else used).add(function)
        has_memory_model |= opcode == _MEMORY_MODEL
        in_function = opcode == _FUNCTION or (in_function and opcode != _FUNCTION_END)
        position += instruction.size
    if not (has_memory_model and defined):
        raise data.bad("cut short or empty: the SPIR-V module holds no function")
    if in_function or not used <= defined:
        raise data.bad("cut short or corrupt: the SPIR-V module ends before its functions do")
    return Module(Container.SPIRV, (Image(SPIRV, Form.SPIRV),), data.place), position
