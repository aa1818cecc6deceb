/* Moving one instruction of a live process out of line, for a breakpoint at a return address. */
#pragma once
#include <glib.h>

enum { CUA_INSTRUCTION_MAX = 15, CUA_RELOCATED_MAX = 64 };

/* `code` holds `size` bytes from address `from`. Writes code for address `to` that does what the
 * first instruction does and then goes on behind the original. Returns its size, or 0 if the
 * instruction is invalid or cannot run from there. */
gsize cua_relocate_one(const guint8 *code, gsize size, guint64 from, guint64 to,
                       guint8 out[CUA_RELOCATED_MAX]);
