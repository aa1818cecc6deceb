/* One pass over a function and its cold parts, for what only its own instructions can tell. */
#pragma once
#include "tracer/plan/code.h"

/* An array is NULL while it is empty. */
typedef struct {
    guint64 end;
    gboolean is_data;      /* it does not read like code */
    gboolean reads_return; /* it reads or replaces its return address */
    gboolean has_indirect_jump;
    guint16 table_targets; /* bit n: a jump table leads to the function's byte n */
    GArray *loops;         /* of guint64: the branches back to its first instruction */
    GArray *tail_calls;    /* of guint64: where it jumps to, code or else a GOT slot */
} CuaWalk;

/* Walks from `start`, which may lie within a function. `size` is 0 if unknown. */
void cua_walk_function(CuaCode *code, guint64 start, guint64 size, CuaWalk *walk);
void cua_walk_clear(CuaWalk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CuaWalk, cua_walk_clear)
