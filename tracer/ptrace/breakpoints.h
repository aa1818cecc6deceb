/* The int3s that the ptracer sets by itself in one address space, apart from those of the probes:
 * at return addresses, and where SIGTRAP's mask or handler may change.
 *
 * The instruction at a return address runs out of line, in a scratch area, so the int3 stays while
 * threads pass. A return address can also be the head of a loop; so an int3 that is hit while no
 * call is due to return there is taken out, until the next call needs it. */
#pragma once
#include "tracer/space.h"

typedef struct CuaBreakpoints CuaBreakpoints;

typedef struct {
    guint64 address;
    guint64 resume;  /* the displaced instruction; 0 until a call returns here */
    guint32 syscall; /* the number that the instruction loads, if it is watched; else 0 */
    guint32 open_calls;
    guint32 misses;
    gboolean armed;
    gboolean ready;    /* what a return needs is in place, if only `armed` is */
    gboolean refused;  /* no call can be seen to return here */
    gboolean is_probe; /* the int3 is a probe's */
    guint8 original;
    CuaFile *file;
    guint64 bias;
} CuaBreakpoint;

/* A call that has not returned. */
typedef struct {
    guint64 stack;
    CuaBreakpoint *breakpoint; /* at its return address */
    const CuaProbe *probe;
} CuaPendingCall;

/* Borrows `space`. */
CuaBreakpoints *cua_breakpoints_new(CuaSpace *space);
/* The copy for the `space` of a forked child, in which no call is pending. */
CuaBreakpoints *cua_breakpoints_fork(const CuaBreakpoints *breakpoints, CuaSpace *space);
void cua_breakpoints_free(CuaBreakpoints *breakpoints);
/* Another object stands for the same address space from now on. */
void cua_breakpoints_rebind(CuaBreakpoints *breakpoints, CuaSpace *space);

/* Learns where code is, and maps a scratch area near all of it. That is done ahead of need,
 * since the program may go on to forbid itself mmap. */
void cua_breakpoints_survey(CuaBreakpoints *breakpoints, CuaMaps *maps, CuaDriver *driver);
/* Forgets those in modules that the space no longer has. */
void cua_breakpoints_forget_gone(CuaBreakpoints *breakpoints);
void cua_breakpoints_watch(CuaBreakpoints *breakpoints, guint64 address, guint32 syscall);

/* Also finds one that was taken out, which a thread may have hit just before. */
CuaBreakpoint *cua_breakpoints_find(const CuaBreakpoints *breakpoints, guint64 address);
const CuaPendingCall *cua_breakpoints_pending(const CuaBreakpoints *breakpoints, guint64 stack);
/* Arranges to see the return of a call whose return address is stored at `stack`. FALSE if that
 * address is not in code that we may patch. */
gboolean cua_breakpoints_expect(CuaBreakpoints *breakpoints, guint64 stack, guint64 return_address,
                                const CuaProbe *probe);
/* Takes a hit: whether it is the return of the call at `stack`. */
gboolean cua_breakpoints_returned(CuaBreakpoints *breakpoints, CuaBreakpoint *breakpoint,
                                  guint64 stack);

void cua_breakpoints_restore(CuaBreakpoints *breakpoints);
void cua_breakpoints_each_area(const CuaBreakpoints *breakpoints,
                               void (*each)(guint64 address, gsize size, void *data), void *data);
