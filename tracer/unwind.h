/* Call stacks, unwound from outside and interned as FRAME records with their file and line. */
#pragma once
#include "format/x86_64/registers.h"
#include "tracer/catalog.h"

/* A thread at one moment: a snapshot, or a tracee that is stopped. */
typedef struct CuaStackSource CuaStackSource;
struct CuaStackSource {
    guint64 registers[CUA_REGISTER_COUNT];
    /* Reads the stack. Code and unwind tables come from the files. */
    gboolean (*read)(CuaStackSource *source, guint64 address, guint64 *word);
    CuaFile *(*file_at)(CuaStackSource *source, guint64 address, guint64 *bias);
    gboolean after_call; /* the program counter is a return address */
};

/* For a thread of which only these two registers are known. */
void cua_stack_source_start(CuaStackSource *source, guint64 stack_pointer, guint64 pc);
guint64 cua_stack_source_pc(const CuaStackSource *source);

/* Does no work until the first stack. */
CuaUnwinder *cua_unwinder_new(CuaSession *session);
void cua_unwinder_free(CuaUnwinder *unwinder);

/* Returns the id of the innermost of at most `depth` frames, or 0. */
guint32 cua_unwind(CuaUnwinder *unwinder, CuaStackSource *source, guint depth);
/* The program's own frame in a stack, as "client.c:88" or a function; "" if it has none. */
const char *cua_unwinder_site(CuaUnwinder *unwinder, guint32 frame);
/* Whether any frame in `file` could have a line. */
gboolean cua_unwinder_has_lines(CuaUnwinder *unwinder, CuaFile *file);
