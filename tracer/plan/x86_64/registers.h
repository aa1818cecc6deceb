/* General registers as bits of CuaForm's `reads` and `writes`, and their roles in the ABI. */
#pragma once

enum {
    CUA_RAX = 1 << 0,
    CUA_RCX = 1 << 1,
    CUA_RDX = 1 << 2,
    CUA_RBX = 1 << 3,
    CUA_RSP = 1 << 4,
    CUA_RBP = 1 << 5,
    CUA_RSI = 1 << 6,
    CUA_RDI = 1 << 7,
    CUA_R8 = 1 << 8,
    CUA_R9 = 1 << 9,
    CUA_R12_TO_R15 = 0xf << 12,

    CUA_ARGUMENT_REGISTERS = CUA_RDI | CUA_RSI | CUA_RDX | CUA_RCX | CUA_R8 | CUA_R9,
    CUA_SAVED_REGISTERS = CUA_RBX | CUA_RBP | CUA_R12_TO_R15,
};
