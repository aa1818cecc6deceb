/* Call stacks, unwound from outside and interned as FRAME records with their file and line. */
#pragma once
#include "tracer/catalog.h"

/* By DWARF number, with the program counter in the return address column. */
enum { CUA_REGISTER_COUNT = 17 };

/* A thread at one moment: a snapshot, or a tracee that is stopped. */
typedef struct CuaStackSource CuaStackSource;
struct CuaStackSource {
    guint64 registers[CUA_REGISTER_COUNT];
    /* Reads the stack. Code and unwind tables come from the files. */
    gboolean (*read)(CuaStackSource *source, guint64 address, guint64 *word);
    CuaFile *(*file_at)(CuaStackSource *source, guint64 address, guint64 *bias);
};

/* Does no work until the first stack. */
CuaUnwinder *cua_unwinder_new(CuaSession *session);
void cua_unwinder_free(CuaUnwinder *unwinder);

/* Returns the id of the innermost of at most `depth` frames, or 0. */
guint32 cua_unwind(CuaUnwinder *unwinder, CuaStackSource *source, guint depth);
