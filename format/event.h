/* The event stream: what recorders produce, trace files hold and analyzers consume.
 *
 * A stream is one RUN, any other records, and one END. A record is defined before its id is used.
 * Ids of each kind count up from 1, and 0 means none; a segment of a rotated recording may skip
 * some. Instants are CLOCK_MONOTONIC nanoseconds. Records of one thread come in the order in which
 * they ended; there is no order between threads.
 *
 * Strings are never NULL (absent is ""), and hold the bytes that the program used, UTF-8 or not.
 * Everything that an event points to is borrowed until the sink returns.
 *
 * A new field or kind also needs its row in format/schema.c. */
#pragma once
#include <glib.h>

#include "format/category.h"

typedef struct {
    const char *const *items;
    guint32 count;
} CuaStrings;

typedef struct {
    const guint32 *items;
    guint32 count;
} CuaIds;

typedef enum {
    CUA_RUN_WAITS = 1 << 0,    /* waits were recorded (cua run, cua attach) */
    CUA_RUN_CALLS = 1 << 1,    /* functions were selected */
    CUA_RUN_ATTACHED = 1 << 2, /* the first process was already running */
} CuaRunFlags;

typedef struct {
    guint32 flags;
    guint64 start_ns;
    guint64 realtime_ns; /* the wall clock at start_ns */
    guint64 threshold_ns;
    guint32 cores;
    const char *id; /* random; the segments of one recording share it, and differ in start_ns */
    const char *boot_id;
    const char *host;
    const char *version;
    CuaStrings command;
    CuaStrings parts; /* of a merged trace: the recordings in it, as "ID@START_NS" */
} CuaRun;

typedef struct {
    guint64 end_ns;
    guint64 lost_events;
    guint64 clamped_times; /* timestamps that ran backwards */
    guint32 truncated;     /* a reader made this record up, as a file was cut off */
} CuaEnd;

typedef enum {
    CUA_NOTE_UNSEEN,  /* a process that could not be followed fully, and why */
    CUA_NOTE_MISSING, /* a kind of data that is absent, and how to get it */
    CUA_NOTE_FOLDED,  /* calls were only counted and summed from some point on */
} CuaNoteKind;

/* A sentence that every report shows. */
typedef struct {
    guint32 kind;
    guint32 process;
    const char *text;
} CuaNote;

/* One life of a pid. A process without a parent is a root: the command, or the attach target. */
typedef struct {
    guint32 id;
    guint32 parent;
    guint32 parent_thread; /* 0 if unknown */
    guint32 pid;
    guint64 start_ns;
} CuaProcessStart;

/* What a process runs from `time_ns` on. Until its first one, it runs what its parent did. */
typedef struct {
    guint32 process;
    guint64 time_ns;
    const char *path;
    const char *cwd;
    CuaStrings argv;
    CuaStrings environment; /* NAME, or NAME=value for harmless names; empty if as the parent's */
} CuaExec;

/* Where a process was started from. The last one for a process holds. */
typedef struct {
    guint32 process;
    guint32 guessed;  /* matched against the script's text, not told by the shell */
    const char *site; /* "convert.sh:7", "main.c:31" */
} CuaOrigin;

typedef enum {
    CUA_EXIT_HAS_STATUS = 1 << 0,
    CUA_EXIT_HAS_TOTALS = 1 << 1,
    CUA_EXIT_RELEASED = 1 << 2, /* it still ran when the recording ended */
} CuaExitFlags;

/* The last record of a process. Totals are its own, without those of its children. */
typedef struct {
    guint32 process;
    guint32 flags;
    guint64 end_ns;
    guint32 status; /* as wait(2) gives it */
    guint64 user_ns;
    guint64 system_ns;
    guint64 read_bytes;
    guint64 written_bytes;
    guint64 page_faults;
    guint64 max_rss_bytes;
} CuaProcessEnd;

/* The first thread of a process is its main thread, and stays that across exec. */
typedef struct {
    guint32 id;
    guint32 process;
    guint32 tid;
    guint64 start_ns;
} CuaThreadStart;

/* The last record of a thread. */
typedef struct {
    guint32 thread;
    guint64 end_ns;
    const char *name;
} CuaThreadEnd;

typedef enum { CUA_PHASE_LOAD, CUA_PHASE_INIT, CUA_PHASE_MAIN, CUA_PHASE_EXIT } CuaPhaseKind;
enum { CUA_PHASE_COUNT = CUA_PHASE_EXIT + 1 };

/* A process enters a phase. Before its first one, it is in CUA_PHASE_MAIN. */
typedef struct {
    guint32 process;
    guint32 phase;
    guint64 time_ns;
} CuaPhase;

/* The process's job was stopped, as by Ctrl-Z, and cua with it. Its waits and slices run on through
 * that time, since nobody saw them end. */
typedef struct {
    guint32 process;
    guint64 start_ns;
    guint64 duration_ns;
} CuaJobStop;

/* Of a wait of CUA_OTHER. */
#define CUA_STOPPED_TARGET "stopped by a signal"

typedef struct {
    guint32 id;
    const char *name; /* the soname, or else the file's base name */
    const char *path;
    const char *build_id;
} CuaModule;

/* A thread's time in the dynamic loader for one library, at start-up or in dlopen. The spans of a
 * thread do not overlap; waits may lie inside them. */
typedef struct {
    guint32 thread;
    guint32 module;
    guint32 estimated; /* a share of mapping and relocation; 0 for its timed constructors */
    guint64 start_ns;
    guint64 duration_ns;
} CuaLoad;

/* One frame of a call stack. Stacks share their outer frames. */
typedef struct {
    guint32 id;
    guint32 caller; /* the next frame outwards */
    guint32 module;
    guint64 offset;       /* the address as the module's ELF file numbers it */
    const char *function; /* demangled */
    const char *file;
    guint32 line;
} CuaFrame;

typedef enum {
    CUA_WAIT_SAMPLED = 1 << 0,
    CUA_WAIT_TIMED_OUT = 1 << 1,
    CUA_WAIT_CONDITION = 1 << 2, /* for another thread's signal, not for a mutex or a file */
    CUA_WAIT_CONTINUED = 1 << 3, /* goes on from the thread's previous wait, so is not another */
} CuaWaitFlags;

/* One wait of at least the threshold. The waits of a thread do not overlap. */
typedef struct {
    guint32 thread;
    guint32 category;
    guint32 flags;
    guint64 start_ns;
    guint64 duration_ns;
    guint64 cpu_ns;       /* the part of it in which the thread ran */
    guint32 peer_process; /* the child that ended it, or the process at the pipe's other end */
    guint32 peer_thread;  /* the thread that it joined */
    guint32 stack;        /* the innermost frame */
    const char *call;     /* "flock" */
    const char *target;   /* a path, peer address, host name or lock */
    const char *site;     /* the program's own frame that waited: "client.c:88" */
    CuaIds functions;     /* the distinct probed functions open around it, outermost first */
} CuaWait;

/* A span of a thread's life, and what it held besides its WAIT records: time on a core, time
 * waiting for one, and waits below the threshold. The slices of a thread do not overlap. */
typedef struct {
    guint32 thread;
    guint32 sampled;
    guint64 start_ns;
    guint64 end_ns;
    guint64 ns[CUA_CATEGORY_COUNT];
    guint64 counts[CUA_CATEGORY_COUNT];
} CuaSlice;

/* Waits below the threshold that lay inside a probed function, since its last such record. */
typedef struct {
    guint32 thread;
    guint32 function;
    guint32 category;
    guint64 time_ns;
    guint64 total_ns;
} CuaShortWaits;

typedef struct {
    guint32 id;
    guint32 module;     /* the one that defines it; 0 for an import that was never matched */
    const char *symbol; /* mangled, without a version */
    const char *name;   /* demangled */
} CuaFunction;

typedef enum {
    CUA_PROBE_JUMP,
    CUA_PROBE_TRAP, /* an int3 that leads into the guest's stub */
    CUA_PROBE_BREAKPOINT,
} CuaProbeKind;
enum { CUA_PROBE_KIND_COUNT = CUA_PROBE_BREAKPOINT + 1 };

/* A function together with one place that calls it. */
typedef struct {
    guint32 id;
    guint32 function;
    guint32 probe; /* CuaProbeKind */
    guint32 caller_module;
    guint64 caller_offset;
    const char *caller; /* the calling function, demangled, if a symbol covers the place */
} CuaSite;

/* The calibrated cost of one call through a kind of probe, for the calls that follow. */
typedef struct {
    guint32 probe;
    guint64 inside_ps; /* between the call's own two timestamps */
    guint64 total_ps;  /* as an enclosing call sees it */
} CuaCost;

typedef struct {
    const char *symbol;
    const char *library; /* "" if the symbol was never found */
    const char *reason;  /* one of a few fixed phrases, so that reports can sum by it */
    const char *hint;    /* a similar name */
} CuaUnprobed;

/* The steps of a thread are well nested: ENTER and RESUME open a frame, RETURN and LEAVE close
 * the innermost one, and all are closed before the thread ends. A function's unfinished calls are
 * its ENTERs less its RETURNs. Times never run backwards within a thread. */
typedef enum {
    CUA_STEP_ENTER,  /* site, time */
    CUA_STEP_RETURN, /* time: the call returned, or an exception ended it */
    CUA_STEP_LEAVE,  /* time: longjmp, a coroutine switch, exec or death left the call open */
    CUA_STEP_RESUME, /* site, time: a call that some thread left is back. Two DETAILs follow: how
                      * many ns ago it was entered, and how many ago it was left. */
    CUA_STEP_COUNT,  /* site, time: a call that cannot be timed, as it reads its return address */
    CUA_STEP_STALL,  /* value: ns that cua held the thread, to be kept out of every open frame */
    CUA_STEP_DETAIL, /* value: six arguments after ENTER or COUNT, or the result before RETURN */
    CUA_STEP_STACK,  /* value: the innermost frame of the stack of the ENTER or COUNT before it */
    CUA_STEP_FOLDED, /* value: net ns of folded calls made directly by the innermost open frame, if
                      * any. One DETAIL follows: ps of their probes' cost and of stalls. */
} CuaStepKind;

enum { CUA_ARGUMENT_COUNT = 6 };

typedef struct {
    guint64 value; /* the time, where the kind has one */
    guint32 site;
    guint32 kind;
} CuaStep;

/* A step is never parted from its DETAIL and STACK steps by the end of a batch. */
typedef struct {
    guint32 thread;
    guint32 count;
    const CuaStep *steps;
} CuaCalls;

/* Calls of one site and thread that were counted and summed, and have no steps of their own. The
 * record may come some time after them. Times are net of `overhead_ns`. */
typedef struct {
    guint32 thread;
    guint32 site;
    guint32 enclosed; /* every frame that the thread has open encloses all of these calls */
    guint64 start_ns; /* when the first of them began */
    guint64 time_ns;  /* when the last of them ended */
    guint64 untimed;  /* COUNT steps */
    guint64 left;     /* LEAVE steps */
    guint64 resumed;  /* RESUME steps */
    guint64 total_ns;
    guint64 self_ns;
    guint64 overhead_ns;
    guint64 min_ns;
    guint64 max_ns;
    guint64 max_start_ns; /* when the longest of them began */
    CuaIds histogram;     /* of the calls that returned: pairs of a bucket and its count */
} CuaFolded;

/* How many calls the record stands for, unfinished ones included. */
static inline guint64 cua_folded_calls(const CuaFolded *folded)
{
    guint64 calls = folded->untimed + folded->left - MIN(folded->resumed, folded->left);
    for (guint32 i = 1; i < folded->histogram.count; i += 2)
        calls += folded->histogram.items[i];
    return calls;
}

/*    KIND, type, member. A kind's number is its place here, so new kinds go last. */
#define CUA_EVENTS(X)                                                                              \
    X(RUN, CuaRun, run)                                                                            \
    X(END, CuaEnd, end)                                                                            \
    X(NOTE, CuaNote, note)                                                                         \
    X(PROCESS_START, CuaProcessStart, process_start)                                               \
    X(EXEC, CuaExec, exec)                                                                         \
    X(ORIGIN, CuaOrigin, origin)                                                                   \
    X(PROCESS_END, CuaProcessEnd, process_end)                                                     \
    X(THREAD_START, CuaThreadStart, thread_start)                                                  \
    X(THREAD_END, CuaThreadEnd, thread_end)                                                        \
    X(PHASE, CuaPhase, phase)                                                                      \
    X(MODULE, CuaModule, module)                                                                   \
    X(LOAD, CuaLoad, load)                                                                         \
    X(FRAME, CuaFrame, frame)                                                                      \
    X(WAIT, CuaWait, wait)                                                                         \
    X(SLICE, CuaSlice, slice)                                                                      \
    X(SHORT_WAITS, CuaShortWaits, short_waits)                                                     \
    X(FUNCTION, CuaFunction, function)                                                             \
    X(SITE, CuaSite, site)                                                                         \
    X(COST, CuaCost, cost)                                                                         \
    X(UNPROBED, CuaUnprobed, unprobed)                                                             \
    X(CALLS, CuaCalls, calls)                                                                      \
    X(FOLDED, CuaFolded, folded)                                                                   \
    X(STOP, CuaJobStop, stop)

/* Durations below 128 ns have a bucket each, and every octave above has 64: the bucket of `ns`
 * is 64 * shift + (ns >> shift), with the least shift that leaves ns >> shift below 128. */
enum { CUA_BUCKET_COUNT = 64 * 57 + 128 };

typedef enum {
#define X(kind, type, member) CUA_EVENT_##kind,
    CUA_EVENTS(X)
#undef X
        CUA_EVENT_KIND_COUNT
} CuaEventKind;

typedef struct {
    CuaEventKind kind;
    union {
#define X(kind, type, member) type member;
        CUA_EVENTS(X)
#undef X
    };
} CuaEvent;

/* Whatever consumes events embeds a sink as its first member. A sink cannot fail: one that
 * writes keeps its first error, and gives it up when it is closed. */
typedef struct CuaSink CuaSink;
struct CuaSink {
    void (*put)(CuaSink *sink, const CuaEvent *event);
    /* Optional. A recorder calls it every 50 ms: write out what has been held back. */
    void (*flush)(CuaSink *sink);
};

#define CUA_PUT(sink, kind_name, member, ...)                                                      \
    (sink)->put((sink), &(CuaEvent){.kind = CUA_EVENT_##kind_name, .member = {__VA_ARGS__}})

static inline void cua_sink_flush(CuaSink *sink)
{
    if (sink->flush)
        sink->flush(sink);
}
