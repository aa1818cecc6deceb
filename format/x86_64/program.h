/* How a program for this machine and for glibc is recognised. */
#pragma once

#define CUA_ELF_MACHINE EM_X86_64
#define CUA_GLIBC_LOADER "ld-linux-x86-64.so.2"
