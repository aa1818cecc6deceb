/* The phases of a process, its exit and its totals. */
#include "preload/waits/wrap.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* Reading /proc would add a tenth to the life of a process that does less than this. */
enum { SHORT_PROCESS_CPU_NS = 2000000 };
/* A phase that is over sooner shares its slice with the next. */
enum { BRIEF_PHASES_PER_MS = 2 };

static int (*real_main)(int, char **, char **);
static void (*real_loader_fini)(void);

static bool loaded;
static bool exiting;
static int exit_code;

static void enter_phase(CuaGuestPhase phase)
{
    CuaRingWaits *waits = cua_thread_waits();
    if (!waits)
        return;
    /* All of the load phase counts as loading, so its slice must hold nothing of the next. */
    CuaPhaseMessage message = {cua_ticks(), phase};
    uint64_t age_ticks = message.ticks - waits->slice_ticks;
    if (!waits->since_ticks && (phase == CUA_GUEST_PHASE_INIT ||
                                age_ticks > cua_guest.shm->ticks_per_ms / BRIEF_PHASES_PER_MS)) {
        cua_timing_slice(waits);
        message.ticks = waits->slice_ticks;
    }
    cua_send_one(CUA_MESSAGE_PHASE, &message, sizeof message);
}

void cua_life_loaded(void)
{
    if (!loaded)
        enter_phase(CUA_GUEST_PHASE_INIT);
    loaded = true;
}

void cua_life_work(void)
{
    if (cua_waits.before_work && loaded && !cua_spawn_in_vfork()) {
        cua_waits.before_work = false;
        enter_phase(CUA_GUEST_PHASE_MAIN);
    }
}

void cua_life_forked(void)
{
    cua_polled_child = 0;
    /* Every page that a child writes to is copied, and most children are about to exec. */
    if (cua_waits.threaded || cua_waits.read_bytes || cua_waits.written_bytes) {
        cua_waits.threaded = false;
        cua_waits.read_bytes = cua_waits.written_bytes = 0;
    }
}

/* A signal handler, or cancellation, may be ending the thread inside a wrapped call. */
static void end_call_in_progress(void)
{
    CuaRingWaits *waits = cua_thread_waits();
    if (waits && waits->since_ticks)
        cua_timing_cut(waits, CUA_OUTCOME_INTERRUPTED, 0);
}

void cua_life_exit(int code)
{
    if (cua_spawn_in_vfork() || !(cua_guest.flags & CUA_GUEST_WAITS))
        return;
    exit_code = code;
    exiting = true;
    cua_waits.before_work = false;
    end_call_in_progress();
    enter_phase(CUA_GUEST_PHASE_EXIT);
}

static bool close_thread(CuaThreadEndMessage *message)
{
    CuaRingWaits *waits = cua_guest.flags & CUA_GUEST_WAITS ? cua_thread_waits() : NULL;
    if (!waits)
        return false;
    if (!cua_guest.sandboxed)
        CUA_SYSCALL(SYS_prctl, PR_GET_NAME, message->name);
    end_call_in_progress();
    cua_timing_slice(waits);
    message->ticks = waits->slice_ticks;
    return true;
}

void cua_life_end_thread(void)
{
    CuaThreadEndMessage message = {0};
    if (close_thread(&message))
        cua_send_one(CUA_MESSAGE_THREAD_END, &message, sizeof message);
}

static uint64_t ns_of(struct timeval time)
{
    return time.tv_sec * 1000000000ull + time.tv_usec * 1000ull;
}

void cua_life_read_usage(int who, CuaUsage *usage)
{
    struct rusage raw = {0};
    CUA_SYSCALL(SYS_getrusage, who, &raw);
    usage->user_ns = ns_of(raw.ru_utime);
    usage->system_ns = ns_of(raw.ru_stime);
    usage->page_faults = raw.ru_minflt + raw.ru_majflt;
    usage->max_rss_bytes = raw.ru_maxrss * 1024ull;
}

static const char *read_number(const char *text, uint64_t *number)
{
    while (*text && (*text < '0' || *text > '9'))
        text++;
    for (*number = 0; *text >= '0' && *text <= '9'; text++)
        *number = *number * 10 + (*text - '0');
    return text;
}

/* Only the process's file has the threads that are gone, and it costs less to open. But it has the
 * reaped children too. */
static void read_kernel_byte_counts(CuaExitMessage *message)
{
    CuaUsage children;
    cua_life_read_usage(RUSAGE_CHILDREN, &children);
    const char *path =
        cua_waits.threaded || !children.page_faults ? "/proc/self/io" : "/proc/thread-self/io";
    long fd = CUA_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char text[64] = {0};
    long size = CUA_SYSCALL(SYS_read, fd, text, sizeof text - 1);
    CUA_SYSCALL(SYS_close, fd);
    if (size <= 0)
        return;
    read_number(read_number(text, &message->read_bytes), &message->written_bytes);
    if (cua_waits.threaded)
        message->flags |= CUA_EXITING_BYTES_OF_CHILDREN;
}

/* The reads and writes of stdio pass no wrapper. A stream's orientation outlasts fclose(). */
static bool has_used(const char *name)
{
    const FILE *stream = cua_first_symbol(name);
    return stream && stream->_mode;
}

/* What exit() has yet to flush, after our last chance to look. */
static uint64_t buffered_bytes(void)
{
    FILE **streams = cua_first_symbol("_IO_list_all");
    uint64_t bytes = 0;
    for (FILE *stream = streams ? *streams : NULL; stream; stream = stream->_chain)
        bytes += stream->_IO_write_ptr - stream->_IO_write_base;
    return bytes;
}

static void send_exit(bool has_code, int code, bool will_flush)
{
    CuaExitMessage message = {
        .flags = has_code ? CUA_EXITING_HAS_STATUS : 0,
        .code = code,
        .read_bytes = cua_waits.read_bytes,
        .written_bytes = cua_waits.written_bytes,
    };
    if (cua_spawn_in_vfork() || !close_thread(&message.thread))
        return;
    if (!cua_guest.sandboxed) {
        message.flags |= CUA_EXITING_HAS_USAGE;
        cua_life_read_usage(RUSAGE_SELF, &message.usage);
        uint64_t cpu_ns = message.usage.user_ns + message.usage.system_ns;
        if (cua_waits.threaded || cpu_ns >= SHORT_PROCESS_CPU_NS || has_used("_IO_2_1_stdout_") ||
            has_used("_IO_2_1_stdin_"))
            read_kernel_byte_counts(&message);
    }
    /* Other threads could be closing streams under us. */
    if (will_flush && !cua_waits.threaded)
        message.written_bytes += buffered_bytes();
    cua_send_one(CUA_MESSAGE_EXIT, &message, sizeof message);
}

void cua_life_exit_now(int code)
{
    send_exit(true, code, false);
}

/* libc registers this before any other exit handler, so it runs after them all. */
static void finish(void)
{
    /* error() and err() call exit() inside libc, where no wrapper sees it. */
    if (!exiting && (cua_guest.flags & CUA_GUEST_WAITS))
        enter_phase(CUA_GUEST_PHASE_EXIT);
    real_loader_fini();
    send_exit(exiting, exit_code, true);
}

static int run_main(int argc, char **argv, char **envp)
{
    int code = real_main(argc, argv, envp);
    cua_life_exit(code);
    return code;
}

/* __libc_start_main(main, argc, argv, init, fini, rtld_fini, stack_end) */
void cua_life_begin(CuaWrappedCall *call)
{
    real_main = (int (*)(int, char **, char **))call->arguments[0];
    call->arguments[0] = (long)run_main;
    real_loader_fini = (void (*)(void))call->arguments[5];
    if (real_loader_fini)
        call->arguments[5] = (long)finish;
    cua_place_start((char **)call->arguments[2]);
    cua_life_loaded();
}
