/* What ELF calls things on x86-64. */
#pragma once
#include <elf.h>

#define CUA_ELF_MACHINE_NAME "x86-64"

enum {
    CUA_ELF_MACHINE_NUMBER = EM_X86_64,
    CUA_ELF_JUMP_SLOT = R_X86_64_JUMP_SLOT,
    CUA_ELF_GLOB_DAT = R_X86_64_GLOB_DAT,
};
