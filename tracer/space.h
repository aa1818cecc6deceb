/* An address space with probes in it: which modules it holds, and what was patched where.
 *
 * Both recorders set their probes through here. It finds modules in /proc/PID/maps, takes their
 * plans from the catalog and writes through /proc/PID/mem. What only the process can do for itself
 * goes through a driver. */
#pragma once
#include "tracer/probes.h"
#include "tracer/tasks.h"

/* Each call acts in a thread that is stopped or waits for us. */
typedef struct CuaDriver CuaDriver;
struct CuaDriver {
    /* Maps private memory, readable and executable, at exactly `address`. */
    gboolean (*map)(CuaDriver *driver, guint64 address, gsize size);
    void (*unmap)(CuaDriver *driver, guint64 address, gsize size);
    /* Calls a function that takes no arguments. Returns 0 on failure. */
    guint64 (*call)(CuaDriver *driver, guint64 function);
    /* An int3 is about to be written. FALSE if the process cannot be put under ptrace. */
    gboolean (*hold)(CuaDriver *driver);
    /* Set by the driver once the thread no longer acts. What is left undone falls to the next sync.
     */
    gboolean is_stopped;
};

/* `stub` is the guest's entry, or 0 for breakpoints. A space is counted: vfork shares one. */
CuaSpace *cua_space_new(CuaSession *session, pid_t pid, guint64 stub);
/* The copy that a forked child has. */
CuaSpace *cua_space_fork(const CuaSpace *space, pid_t pid);
CuaSpace *cua_space_ref(CuaSpace *space);
void cua_space_unref(CuaSpace *space);
/* Goes through this thread's /proc folder from now on: that of a main thread that has ended shows
 * no memory. */
void cua_space_use_task(CuaSpace *space, pid_t tid);
/* Closes the descriptor that the space holds, until it is next needed. */
void cua_space_rest(CuaSpace *space);

/* Probes the modules that are new and forgets those that have gone; returns whether any has gone.
 * The IFUNC resolvers of a relocated module are called now, and others are probed; `relocated` says
 * that all are. */
gboolean cua_space_sync(CuaSpace *space, CuaDriver *driver, gboolean relocated);
/* Probes the function that a resolver picked, unless that has been done. */
void cua_space_resolved(CuaSpace *space, CuaDriver *driver, const CuaProbe *resolver,
                        guint64 target);

typedef struct {
    const CuaProbe *probe; /* NULL unless this is an entry for the breakpoint recorder to record */
    guint64 resume;        /* where the thread goes on */
} CuaHit;

/* Whether the int3 at `address` is one of the probes'. */
gboolean cua_space_hit(const CuaSpace *space, guint64 address, CuaHit *hit);
/* The site of a call of `probe` that returns to `caller`; for a tail call, see
 * cua_catalog_tail_site(). 0 if the trace leaves such calls out. */
guint32 cua_space_site(CuaSpace *space, const CuaProbe *probe, guint64 caller);
/* The file mapped at `address` as of the last sync, or NULL. */
CuaFile *cua_space_file_at(const CuaSpace *space, guint64 address, guint64 *bias);

/* Only changes what jump probes cost; see format/x86_64/gate.h. */
void cua_space_switch_gates(CuaSpace *space, gboolean straight);

gboolean cua_space_read(CuaSpace *space, guint64 address, void *bytes, gsize size);
gboolean cua_space_write(CuaSpace *space, guint64 address, const void *bytes, gsize size);

/* Takes out every patch and every int3 of the probes; all threads must be stopped. Areas stay
 * mapped and sound, for the threads that are in one. */
void cua_space_restore(CuaSpace *space);
/* Calls `each` for every area that was mapped through the driver. */
void cua_space_each_area(const CuaSpace *space,
                         void (*each)(guint64 address, gsize size, void *data), void *data);
