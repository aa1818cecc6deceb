/* An address space under ptrace: its probes and the ptracer's own breakpoints, kept in step with
 * the dynamic loader. Threads and vfork children share one, so it is counted. */
#pragma once
#include "tracer/ptrace/breakpoints.h"
#include "tracer/ptrace/tracee.h"

typedef enum {
    CUA_LOADER_NOT_BEGUN,
    CUA_LOADER_STARTING, /* it is loading the libraries that the program starts with */
    CUA_LOADER_STARTED,
} CuaLoaderPhase;

struct CuaPtraceImage {
    CuaSpace *space; /* NULL, like `breakpoints`, until it is probed */
    CuaBreakpoints *breakpoints;
    GHashTable *resolved; /* the addresses of IFUNC resolvers whose pick is probed */
    CuaLoaderPhase loader_phase;
    gboolean pinned; /* a signal handler may yet return into one of our areas */
    gboolean restored;
};

CuaPtraceImage *cua_ptrace_image_new(void);
CuaPtraceImage *cua_ptrace_image_fork(const CuaPtraceImage *image, pid_t pid);
CuaPtraceImage *cua_ptrace_image_ref(CuaPtraceImage *image);
void cua_ptrace_image_unref(CuaPtraceImage *image);
/* Makes `space` the image's, in place of any other object for the same address space. */
void cua_ptrace_image_bind(CuaPtraceImage *image, CuaSpace *space);

/* Whether the dynamic loader of a process that we have not probed yet is at work. */
gboolean cua_ptrace_image_is_loading(const CuaTracee *tracee);
/* Probes the image of a settled tracee: one that has just begun, or with `running`, any. */
void cua_ptrace_image_probe(CuaTracee *tracee, gboolean running);
/* The tracee is at the debugger hook of the dynamic loader, which lies at `address`. */
void cua_ptrace_image_follow_loader(CuaTracee *tracee, guint64 address);
/* The tracee is about to run an IFUNC resolver. */
void cua_ptrace_image_follow_resolver(CuaTracee *tracee, const CuaProbe *resolver, guint64 address);

/* What one int3 stands for: a probe's trap, a breakpoint, or both. */
typedef struct {
    guint64 address;
    CuaBreakpoint *breakpoint;
    CuaHit hit; /* all zero if no probe has a trap here */
} CuaTrapPlace;

/* Whether the int3 at `address` is ours. `image` may be NULL. */
gboolean cua_ptrace_image_trap_at(const CuaPtraceImage *image, guint64 address,
                                  CuaTrapPlace *place);
/* Sends a thread on from the trap. Returns where to, if that is out of line, or else 0. */
guint64 cua_ptrace_image_pass_trap(const CuaTrapPlace *place, pid_t tid, CuaRegisters *registers);

/* Whether `address` is in code that we have added. */
gboolean cua_ptrace_image_is_in_area(const CuaPtraceImage *image, guint64 address);
/* Follows jumps from `pc`, and returns the first place outside our areas; 0 if an instruction that
 * does more comes first. */
guint64 cua_ptrace_image_way_out(const CuaPtraceImage *image, guint64 pc);

/* Takes out every patch. All threads must be stopped. */
void cua_ptrace_image_restore(CuaPtraceImage *image);
/* Unmaps our areas, which no thread may be in, through a settled tracee. */
void cua_ptrace_image_unmap_areas(CuaTracee *tracee);
