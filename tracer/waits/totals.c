/* The end of a process and its totals, from the best witness: itself, its parent or the sampler. */
#include "tracer/waits/state.h"

#include <sys/wait.h>

/* Works out process->end.end_ns from what is known by now. */
static void settle_end(CuaProcessState *owner)
{
    /* Closing files and unmapping memory come after the guest's last word, and the parent waits. */
    guint64 end_ns = MAX(owner->woke_parent_ns, owner->exit_ns);
    if (end_ns)
        owner->process->end.end_ns = MAX(end_ns, owner->alive_ns);
}

void cua_totals_died(CuaProcessState *owner, guint64 time_ns)
{
    CuaProcessEnd *end = &owner->process->end;
    owner->is_dead = TRUE;
    end->end_ns = end->end_ns ? MIN(end->end_ns, time_ns) : time_ns;
    settle_end(owner);
}

static void set_usage(CuaProcessEnd *end, const CuaUsage *usage)
{
    end->flags |= CUA_EXIT_HAS_TOTALS;
    end->user_ns = usage->user_ns;
    end->system_ns = usage->system_ns;
    end->page_faults = usage->page_faults;
    end->max_rss_bytes = usage->max_rss_bytes;
}

void cua_totals_exit(CuaThreadState *state, const CuaExitMessage *message)
{
    CuaProcess *process = state->thread->process;
    CuaProcessState *owner = cua_process_state(process);
    CuaProcessEnd *end = &process->end;
    owner->exit_ns = cua_thread_time(state, message->thread.ticks);
    settle_end(owner);
    if ((message->flags & CUA_EXITING_HAS_STATUS) && !(end->flags & CUA_EXIT_HAS_STATUS)) {
        end->flags |= CUA_EXIT_HAS_STATUS;
        end->status = W_EXITCODE(message->code & 0xff, 0);
    }
    end->read_bytes = message->read_bytes;
    end->written_bytes = message->written_bytes;
    owner->bytes_include_children = (message->flags & CUA_EXITING_BYTES_OF_CHILDREN) != 0;
    owner->has_own_totals = (message->flags & CUA_EXITING_HAS_USAGE) != 0;
    if (owner->has_own_totals)
        set_usage(end, &message->usage);
}

static guint64 ns_of(struct timeval time)
{
    return time.tv_sec * CUA_SECOND + time.tv_usec * CUA_US;
}

void cua_waits_reaped(CuaWaits *waits, CuaProcess *process, const struct rusage *usage)
{
    CuaProcessState *owner = cua_process_state(process);
    owner->has_inclusive = TRUE;
    owner->inclusive = (CuaUsage){
        .user_ns = ns_of(usage->ru_utime),
        .system_ns = ns_of(usage->ru_stime),
        .page_faults = usage->ru_minflt + usage->ru_majflt,
        .max_rss_bytes = (guint64)usage->ru_maxrss * 1024,
    };
    if (process->pid == waits->session->command_pid) {
        owner->woke_parent_ns = cua_now_ns();
        settle_end(owner);
    }
}

static CuaUsage usage_less(const CuaUsage *usage, const CuaUsage *part)
{
    return (CuaUsage){
        .user_ns = cua_less(usage->user_ns, part->user_ns),
        .system_ns = cua_less(usage->system_ns, part->system_ns),
        .page_faults = cua_less(usage->page_faults, part->page_faults),
        .max_rss_bytes = usage->max_rss_bytes,
    };
}

static void take_totals_from_others(CuaProcessState *owner)
{
    CuaProcessEnd *end = &owner->process->end;
    if (!owner->process->gone)
        cua_discover_totals(owner);
    CuaUsage usage = usage_less(&owner->sampled.usage, &owner->before_us.usage);
    if (owner->has_inclusive) {
        const CuaUsage *children = &owner->of_children.usage;
        guint64 sampled_rss = usage.max_rss_bytes;
        usage = usage_less(&owner->inclusive, children);
        if (usage.max_rss_bytes <= children->max_rss_bytes)
            usage.max_rss_bytes = sampled_rss;
    }
    if (owner->has_inclusive || owner->counted_ns)
        set_usage(end, &usage);
    if (owner->counted_ns) {
        owner->bytes_include_children = TRUE;
        end->read_bytes = cua_less(owner->sampled.read_bytes, owner->before_us.read_bytes);
        end->written_bytes = cua_less(owner->sampled.written_bytes, owner->before_us.written_bytes);
    }
}

void cua_totals_finish(CuaProcessState *owner)
{
    CuaProcess *process = owner->process;
    CuaProcessEnd *end = &process->end;
    CuaTotals *children = &owner->of_children;
    if (!owner->has_own_totals)
        take_totals_from_others(owner);
    if (owner->bytes_include_children) {
        end->read_bytes = cua_less(end->read_bytes, children->read_bytes);
        end->written_bytes = cua_less(end->written_bytes, children->written_bytes);
    }

    /* The kernel adds a child's bytes to those of the parent that reaps it. */
    CuaProcess *parent = cua_tasks_process_by_id(owner->waits->session->tasks, process->parent);
    if (parent && parent->waits && process->gone) {
        CuaTotals *siblings = &cua_process_state(parent)->of_children;
        siblings->read_bytes += end->read_bytes + children->read_bytes;
        siblings->written_bytes += end->written_bytes + children->written_bytes;
    }
}
