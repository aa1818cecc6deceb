/* Instructions as Capstone sees them, in a form that does not depend on their address. */
#pragma once
#include <capstone/capstone.h>

#include "tests/sweep/check.h"

typedef struct {
    guint64 address;
    guint64 end;
    guint id;
    guint64 target;  /* of a direct branch or call */
    guint64 operand; /* the address that a RIP-relative operand names */
    char text[200];  /* without either of those */
} Line;

typedef struct {
    guint64 from;
    guint64 to;
} Edge;

struct Listing {
    CuaElf *elf;
    csh capstone;
    cs_insn *scratch;
    GArray *edges;          /* every direct branch and call */
    GHashTable *tail_jumps; /* the jumps that follow an epilogue */
    GArray *dead; /* as Edge, in order: the padding behind instructions that do not go on */
};

gboolean listing_decode(const Listing *listing, const guint8 *bytes, gsize size, guint64 address,
                        Line *line);
gboolean line_ends_flow(const Line *line);
