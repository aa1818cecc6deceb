/* How a thread's registers are handed to the unwinder. */
#pragma once

/* By DWARF number, with the program counter in the return address column. */
enum { CUA_REGISTER_COUNT = 17 };
