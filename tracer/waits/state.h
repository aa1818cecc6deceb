/* What the parts of the wait recorder share.
 *
 * Each thread has a ledger, which accounts for its life up to some instant. The guest and the
 * sampler both move it on, each time with a reading of the thread's CPU clock, so that whatever
 * mix of them sees a thread, no nanosecond is recorded twice. */
#pragma once
#include "format/shm_wrappers.h"
#include "format/units.h"
#include "tracer/catalog.h"
#include "tracer/waits/waits.h"

/* The least time between two looks at a thread. */
#define CUA_SAMPLE_PERIOD_NS (5 * CUA_MS)

typedef struct CuaScript CuaScript;

/* A child that shares its parent's memory tells where it comes from just before it is known. */
typedef struct {
    guint32 parent;
    pid_t pid;
    gboolean from_popen;
    char *site;
} CuaSpawn;

struct CuaWaits {
    CuaSession *session;
    GQueue holding;      /* the CuaThreadState that hold a wait back, oldest first */
    GHashTable *pipes;   /* by inode and direction: a GQueue of the CuaProcessState that hold it */
    GHashTable *scripts; /* by path */
    GHashTable *variables;       /* names, by file and address */
    GHashTable *library_names;   /* by path */
    GHashTable *nameless_places; /* stacks, by fact */
    CuaSpawn spawn;
    guint64 next_round_ns;
    guint64 earliest_round_ns; /* by its budget */
    guint64 needed_ns;         /* when the sampler last saw what no guest would have told */
    guint64 calm_pause_ns;     /* what the calm since then allowed after the last round */
    guint64 round_cost_ns;     /* a moving average */
    guint64 attached_ns;       /* tasks that began by now were there before us */
    guint cores;               /* that the command may use */
    guint spare_descriptors;
};

/* Time in calls below the threshold. */
typedef struct {
    guint64 ns[CUA_CATEGORY_COUNT];
    guint64 counts[CUA_CATEGORY_COUNT];
} CuaShortTime;

typedef enum {
    CUA_READING_BLIND, /* no counters at all */
    CUA_READING_GUEST,
    CUA_READING_SAMPLED,
} CuaReadingKind;

/* A thread's counters since it was created. */
typedef struct {
    CuaReadingKind kind;
    guint64 time_ns;
    guint64 cpu_ns;
    guint64 queue_ns; /* sampled */
    guint64 runs;     /* sampled: how often it was given a core */
    guint64 blocks;   /* from the guest, like the next two */
    guint64 preemptions;
    guint64 major_faults;
    CuaShortTime shorts; /* since the guest's last slice */
} CuaReading;

/* A WAIT record in the making. It owns its strings. */
typedef struct {
    guint64 start_ns;
    guint64 end_ns;
    guint64 cpu_ns;
    CuaCategory category;
    guint32 flags;
    guint32 peer_process;
    guint32 peer_thread;
    guint32 stack;
    const char *call; /* static */
    char *target;
    char *site;
    GArray *functions;
    guint64 pipe;        /* its inode */
    gboolean writing;    /* to that pipe */
    gboolean wakeable;   /* the end of a child may be what ended it */
    guint64 deadline_ns; /* sampled: when it times out, or 0 */
    gboolean watches_connection;
} CuaWaitDraft;

/* A wait that has not ended yet. */
typedef struct {
    gboolean open;
    gboolean has_stack;
    guint64 token;   /* what identifies a wrapped or traced call; 0 for a sampled wait */
    guint64 seen_ns; /* when it was last known to go on */
    guint64 stack_pointer;
    guint64 pc;
    CuaReading reading; /* from within it */
    CuaWaitDraft draft;
} CuaWaitSpan;

typedef struct {
    guint64 number;
    guint64 arguments[6];
    guint64 stack_pointer;
    guint64 pc;
    guint64 start_ns;
} CuaSyscall;

/* A file under /proc that is read again and again. */
typedef struct {
    int fd_plus_one;
} CuaProcFile;

typedef struct {
    CuaWaits *waits;
    CuaThread *thread;

    CuaReading ledger;               /* what has been accounted for */
    guint hints[CUA_CATEGORY_COUNT]; /* what the sampler saw it blocked on in this slice */
    CuaCategory last_hint;
    GArray *function_shorts;

    gboolean holds;
    CuaWaitDraft held; /* the latest wait, until it is clear whether a child ended it */
    GList holding_link;
    guint64 reaped_ns;
    guint32 reaped_child;
    gint32 spawned_pid;

    GBytes *snapshot; /* a CuaStackMessage, for the next wait or origin */
    char *script_line;
    GArray *constructing; /* the modules whose constructors are running, outermost first */
    guint64 loaded_ns;    /* the end of its last LOAD */
    gboolean said_goodbye;

    CuaWaitSpan span;
    guint64 finished_token;
    CuaReading look;     /* the latest sample */
    guint64 ran_ns;      /* its CPU time between the last two */
    guint running_looks; /* in this slice */
    CuaProcFile schedstat_file, syscall_file, children_file;

    guint64 named_ns;
    guint64 searched_ns; /* for children */
    gboolean has_run;    /* since then */

    gboolean exact;
    CuaSyscall syscall;
    guint64 interrupted_number; /* the call that restart_syscall would go on with */
    CuaShortTime exact_shorts;
} CuaThreadState;

typedef enum {
    CUA_RUNTIME_UNKNOWN,
    CUA_RUNTIME_NATIVE,
    CUA_RUNTIME_PYTHON,
    CUA_RUNTIME_MANAGED, /* another that builds joins and futures out of conditions */
    CUA_RUNTIME_GO,
} CuaRuntime;

typedef struct {
    CuaUsage usage;
    guint64 read_bytes;
    guint64 written_bytes;
} CuaTotals;

typedef struct {
    CuaWaits *waits;
    CuaProcess *process;
    guint64 image_ns;
    CuaRuntime runtime;

    GArray *libraries; /* shared with forks until either loads another */
    gboolean shares_libraries;
    guint mapped_libraries;
    gboolean opened_program; /* this and the next two serve a process without a guest */
    CuaFile *program;
    CuaMaps *maps;
    guint64 maps_ns;

    char *cwd;
    char *first_argument;
    CuaScript *script; /* what it interprets, if that is known */
    guint script_cursor;
    char *origin;
    gboolean origin_guessed;
    gboolean passes_origin_on; /* it is `sh -c`: what it starts was started by the same line */

    GHashTable *children; /* by own pid: those not reaped */
    GArray *pipes;
    GHashTable *ended_threads; /* ids by own tid */

    guint64 exit_ns; /* each of these is 0 if unknown */
    guint64 woke_parent_ns;
    guint64 alive_ns;
    gboolean is_dead;
    gboolean has_own_totals;
    gboolean bytes_include_children;
    gboolean has_inclusive;
    CuaUsage inclusive;    /* as its parent saw it, with its reaped children */
    CuaTotals of_children; /* that it has reaped */
    CuaTotals sampled;
    CuaTotals before_us;

    CuaProcFile stat_file;
    guint64 checked_ns;
    guint64 counted_ns;
    guint64 image_mark;   /* changes with each exec */
    gboolean has_run;     /* since it was last checked */
    gboolean lost_thread; /* likewise */
    gboolean awaits_exec; /* the sampler found it between fork and exec */
} CuaProcessState;

static inline guint64 cua_less(guint64 from, guint64 amount)
{
    return from > amount ? from - amount : 0;
}

static inline CuaProcessState *cua_process_state(const CuaProcess *process)
{
    return process->waits;
}

/* waits.c */
CuaThreadState *cua_thread_state(CuaWaits *waits, CuaThread *thread);
/* The guest's time, kept within the thread's life so far. */
guint64 cua_thread_time(const CuaThreadState *state, guint64 ticks);
/* The id of the thread, live or not, that the process knows as `tid`; or 0. */
guint32 cua_thread_id(const CuaProcess *process, pid_t tid);
/* The sink, once all that must precede another record of this thread has been sent. */
CuaSink *cua_thread_sink(CuaThreadState *state);

/* ledger.c */
/* Accounts for the time up to the reading. `draft`, which may be NULL, is a call that ends there;
 * it is held as a WAIT if the thread really blocked in it. Returns whether it was. */
gboolean cua_ledger_advance(CuaThreadState *state, const CuaReading *reading, CuaWaitDraft *draft);
void cua_ledger_release_held(CuaThreadState *state);
void cua_ledger_short_wait(CuaThreadState *state, CuaCategory category, guint64 start_ns,
                           guint64 end_ns);
void cua_ledger_take_sums(const CuaThreadState *state, const CuaSums *sums, CuaShortTime *shorts);
/* The probed functions around a call that began at `start_ns`, or NULL if there are none. */
GArray *cua_ledger_functions(const CuaThreadState *state, guint64 start_ns);
void cua_draft_clear(CuaWaitDraft *draft);

/* wrapped.c */
extern const CuaWrapper cua_wrappers[CUA_CALL_COUNT];
/* As the program's source has it: "read" for __read_chk, "open" for open64. */
const char *cua_wrapped_name(CuaCallId call);
void cua_wrapped_slice(CuaThreadState *state, const CuaSliceMessage *message);
void cua_wrapped_wait(CuaThreadState *state, const CuaWaitMessage *message, gsize size);

/* targets.c */
/* Gives the draft the target's name and, for a descriptor, its category. */
void cua_target_apply(CuaProcessState *owner, const CuaTarget *target, CuaWaitDraft *draft);
/* These look from outside. */
gboolean cua_target_of_descriptor(CuaProcess *process, int fd, CuaTarget *target);
gboolean cua_target_of_string(CuaProcess *process, guint64 address, CuaTarget *target);

/* libraries.c */
void cua_libraries_add(CuaProcessState *owner, const CuaLibraryMessage *message, const char *path);
void cua_libraries_mapped(CuaThreadState *state, const CuaMappedMessage *message);
void cua_libraries_constructors(CuaThreadState *state, const CuaConstructorsMessage *message);
void cua_libraries_end_constructors(CuaThreadState *state, guint64 time_ns);
CuaFile *cua_libraries_file_at(CuaProcessState *owner, guint64 address, guint64 *bias);
CuaFile *cua_libraries_program(CuaProcessState *owner);
/* The demangled name of the variable at an address of `file`, or NULL. */
const char *cua_variable_at(CuaWaits *waits, CuaFile *file, guint64 address);

/* stacks.c */
/* Each fills in the draft's stack and site. */
void cua_stack_from_guest(CuaThreadState *state, CuaWaitDraft *draft);
void cua_stack_from_caller(CuaThreadState *state, guint64 return_address, CuaWaitDraft *draft);
void cua_stack_from_outside(CuaThreadState *state, guint64 stack_pointer, guint64 pc,
                            CuaWaitDraft *draft);
/* The one frame that stands for the guest's snapshot, if more would name nothing; else 0. */
guint32 cua_stack_nameless(CuaThreadState *state);
void cua_stack_forget(CuaThreadState *state);

/* origins.c */
void cua_origins_told(CuaThreadState *state, const CuaOriginMessage *message);
void cua_origins_set(CuaProcessState *owner, const char *site, gboolean guessed);
void cua_origins_inherit(CuaProcessState *child, const CuaProcessState *parent);
void cua_origins_described(CuaProcessState *owner, const char *const *argv, const char *cwd);
void cua_script_free(gpointer script);

/* children.c */
void cua_children_add(CuaProcessState *parent, CuaProcess *child, gboolean from_popen);
/* The id of the child that the process knows as `pid`, or with -1 of its only one; or 0. */
guint32 cua_children_id(const CuaProcessState *parent, pid_t pid);
/* The id of a child that has just gone, which is then forgotten; or 0. */
guint32 cua_children_take_gone(CuaProcessState *parent, guint64 time_ns);
void cua_children_reaped(CuaThreadState *state, const CuaReapedMessage *message);
void cua_pipes_add(CuaProcessState *holder, guint64 inode, gboolean writing);
void cua_pipes_drop(CuaProcessState *holder);
/* If the held wait was on a pipe, gives it the process at the other end. */
void cua_pipes_find_peer(CuaThreadState *state);

/* totals.c */
void cua_totals_exit(CuaThreadState *state, const CuaExitMessage *message);
/* It has been seen dead, and is sampled no more. */
void cua_totals_died(CuaProcessState *owner, guint64 time_ns);
void cua_totals_finish(CuaProcessState *owner);

/* sampler.c */
void cua_sampler_round(CuaWaits *waits, guint64 now_ns);
/* Fails if the thread has gone. */
gboolean cua_sampler_read(CuaThreadState *state, CuaReading *reading);
void cua_sampler_finish(CuaThreadState *state, guint64 time_ns);

/* spans.c */
const CuaRing *cua_thread_ring_of(const CuaThreadState *state);
/* Gives a sampled reading the sums that the guest has not sent yet. */
void cua_span_read_shorts(const CuaThreadState *state, CuaReading *reading);
/* Returns whether the thread is in a call that a wrapper or ptrace is timing. */
gboolean cua_span_follow_timed_call(CuaThreadState *state, guint64 now_ns);
void cua_span_take_stack(CuaThreadState *state);
gboolean cua_span_piece_is_due(const CuaThreadState *state, guint64 now_ns);
/* Sends the span up to `end_ns`; the rest of it, if any, continues that wait. */
void cua_span_send_piece(CuaThreadState *state, guint64 end_ns);
/* `slack_ns` is how far off the span's start and end may be. A span below the threshold is left to
 * the next slice, unless it `is_last`. */
void cua_span_close(CuaThreadState *state, guint64 end_ns, guint64 slack_ns, gboolean is_last);
/* The guest has spoken at `reading`, after running since at least `awake_ns`. */
void cua_span_yield(CuaThreadState *state, const CuaReading *reading, guint64 awake_ns);
void cua_span_drop(CuaThreadState *state);
void cua_draft_judge_timeout(CuaWaitDraft *draft, gboolean timed_out);
void cua_draft_judge_waker(const CuaThreadState *state, CuaWaitDraft *draft);

/* exact.c */
void cua_exact_open_span(CuaThreadState *state);

/* goroutines.c */
/* A thread of a Go program waits on a futex, or with a timeout on epoll, only because it is idle.
 */
void cua_goroutines_judge(CuaProcessState *owner, CuaWaitDraft *draft);
void cua_goroutines_follow(CuaProcessState *owner, guint64 now_ns);

/* syscalls.c */
/* Fills in the draft for a system call. Returns FALSE for one that is not known to block. */
gboolean cua_syscall_describe(CuaThreadState *state, const CuaSyscall *call, CuaWaitDraft *draft);
/* What a blocked thread waits on, in a call that began no sooner than `earliest_ns`. Returns FALSE
 * if it is running, or held by a tracer. */
gboolean cua_syscall_sight(CuaThreadState *state, CuaWaitSpan *span, guint64 earliest_ns);

/* discover.c */
/* Reads what is due of a process's totals, and looks for its threads, children and execs. */
void cua_discover(CuaProcessState *owner, guint64 now_ns);
void cua_discover_children(CuaThreadState *state, guint64 now_ns);
void cua_discover_totals(CuaProcessState *owner);

/* proc.c */
/* Reads /proc/PID/task/TID/NAME, or with a `tid` of 0 /proc/PID/NAME, and ends it with a NUL.
 * `file` keeps it open, and may be NULL. Returns FALSE with errno set. */
gboolean cua_proc_reread(CuaWaits *waits, CuaProcFile *file, pid_t pid, pid_t tid, const char *name,
                         char *text, gsize size);
void cua_proc_close(CuaWaits *waits, CuaProcFile *file);

typedef struct {
    char name[16];
    char state;
    CuaUsage own; /* max_rss_bytes is the present size */
    CuaUsage children;
    guint64 threads;
    guint64 start_ns; /* rounded down to a clock tick */
    guint64 image_mark;
    gboolean has_execed;
} CuaProcStat;

gboolean cua_proc_stat(CuaWaits *waits, CuaProcFile *file, pid_t pid, pid_t tid, CuaProcStat *stat);
