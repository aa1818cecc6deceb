/* Function bounds from .eh_frame, which a stripped file still has.
 *
 * libdw offers no search for a neighbour and allocates for every answer; this reads the sorted
 * table of .eh_frame_hdr in place, so the first look-up costs as little as any other. */
#pragma once
#include "filters/elf.h"

typedef struct CuaFrames CuaFrames;

typedef struct {
    guint64 start;
    guint64 end;
    gboolean has_landing_pads;
    guint64 record; /* the address of its FDE */
} CuaFde;

/* `header` is the address of .eh_frame_hdr, or 0. Borrows `elf`. */
CuaFrames *cua_frames_new(CuaElf *elf, guint64 header);
void cua_frames_free(CuaFrames *frames);

/* The last frame that starts at or before `address`, which need not reach it. */
gboolean cua_frames_before(const CuaFrames *frames, guint64 address, CuaFde *frame);
/* The first start above `address`, or G_MAXUINT64. */
guint64 cua_frames_next_start(const CuaFrames *frames, guint64 address);
/* Whether the stack at `address`, within `frame`, is as a call leaves it. */
gboolean cua_frames_is_entry(const CuaFrames *frames, const CuaFde *frame, guint64 address);
