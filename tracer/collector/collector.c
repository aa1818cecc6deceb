/* The segment, and the handing out and taking back of its rings. */
#include "tracer/collector/private.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/compare.h"
#include "tracer/proc.h"
#include "tracer/status.h"

enum {
    BUSY_POLL_NS = 100000,
    CALLS_POLL_NS = 2000000,
    BUSY_WAITS_POLL_NS = 50000000,
    WAITS_POLL_NS = 200000000,
    /* A turn that drains this many slots finds the program busy with calls. */
    BUSY_SLOTS = 512,
    /* Likewise with waits, which at a longer pause would fill rings. */
    BUSY_WAITS_SLOTS = 16384,
    PERMIT_NS = 300000000,
};

typedef struct {
    guint64 ticks; /* first, as the key for sorting */
    guint16 index;
} Arrival;

void cua_futex_wake(guint32 *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, G_MAXINT32, NULL, NULL, 0);
}

static guint32 guest_flags(const CuaSession *session)
{
    const CuaRecordOptions *options = &session->options;
    return (options->selection ? CUA_GUEST_CALLS : 0) | (options->waits ? CUA_GUEST_WAITS : 0) |
           (options->arguments ? CUA_GUEST_ARGUMENTS : 0) |
           (session->clock.is_counter ? CUA_GUEST_COUNTER : 0);
}

static void hold_alive(pthread_mutex_t *alive)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(alive, &attributes);
    pthread_mutexattr_destroy(&attributes);
    pthread_mutex_lock(alive);
}

static void offer(CuaCollector *collector, guint32 index)
{
    CuaShm *shm = collector->shm;
    guint32 place = collector->offered++ % CUA_RING_COUNT;
    collector->offers[place] = shm->offers[place] = (guint16)index;
    shm->rings_exhausted = 0;
    __atomic_store_n(&shm->rings_offered, collector->offered, __ATOMIC_RELEASE);
    if (collector->fresh_seen == CUA_RING_COUNT)
        cua_futex_wake(&shm->rings_offered);
}

static void publish_clock(CuaCollector *collector)
{
    double ticks_per_ns = 0x1p32 / (double)collector->session->clock.ns_per_tick;
    collector->shm->ticks_per_ms = (guint64)(1e6 * ticks_per_ns);
    collector->shm->threshold_ticks =
        (guint64)((double)collector->session->options.threshold_ns * ticks_per_ns);
}

CuaCollector *cua_collector_new(CuaSession *session, const char *guest_path, GError **error)
{
    guint32 buffer_count = CLAMP(4 * g_get_num_processors(), 16, CUA_BUFFER_COUNT);
    int id = shmget(IPC_PRIVATE, cua_buffer_stretch(buffer_count).begin, 0600 | SHM_NORESERVE);
    void *address = id < 0 ? (void *)-1 : shmat(id, NULL, 0);
    int cause = errno;
    if (id >= 0) /* it goes with its last user, however that ends */
        shmctl(id, IPC_RMID, NULL);
    if (address == (void *)-1) {
        g_set_error(error, CUA_TRACER_ERROR, CUA_TRACER_FAILED,
                    "cannot get System V shared memory: %s; check ulimit -v and ipcs -l, or use "
                    "--probe breakpoint",
                    g_strerror(cause));
        return NULL;
    }

    CuaCollector *collector = g_new0(CuaCollector, 1);
    collector->session = session;
    collector->shm = address;
    collector->segment_id = id;
    collector->buffer_count = buffer_count;
    collector->nonce = (guint64)g_random_int() << 32 | g_random_int();
    collector->claimed = g_array_new(FALSE, FALSE, sizeof(guint16));
    collector->arrivals = g_array_new(FALSE, FALSE, sizeof(Arrival));
    collector->images = g_hash_table_new(NULL, NULL);
    collector->poll_ns = CALLS_POLL_NS;

    CuaShm *shm = collector->shm;
    shm->nonce = collector->nonce;
    shm->flags = guest_flags(session);
    shm->tracer_pid = getpid();
    shm->buffer_count = buffer_count;
    g_strlcpy(shm->guest_path, guest_path, sizeof shm->guest_path);
    hold_alive(&shm->alive);
    cua_clock_tune(&session->clock);
    publish_clock(collector);
    return collector;
}

void cua_collector_stop(CuaCollector *collector)
{
    if (collector->stopped)
        return;
    collector->stopped = TRUE;
    pthread_mutex_unlock(&collector->shm->alive);
    collector->session->end.lost_events += collector->shm->lost_events;
}

void cua_collector_free(CuaCollector *collector)
{
    cua_collector_stop(collector);
    for (guint i = 0; i < collector->fresh_seen; i++) {
        if (collector->feeds[i])
            g_array_unref(collector->feeds[i]->partials);
        g_free(collector->feeds[i]);
    }
    for (guint i = 0; i < CUA_LAYOUT_COUNT; i++)
        g_clear_pointer(&collector->layouts[i].space, cua_space_unref);
    g_array_unref(collector->claimed);
    g_array_unref(collector->arrivals);
    g_hash_table_unref(collector->images);
    shmdt(collector->shm);
    g_free(collector);
}

char *cua_collector_variable(const CuaCollector *collector)
{
    return g_strdup_printf(CUA_SESSION_VARIABLE "=%x:%" G_GINT64_MODIFIER "x:0",
                           collector->segment_id, collector->nonce);
}

guint32 *cua_collector_doorbell(CuaCollector *collector)
{
    return &collector->shm->doorbell;
}

void cua_collector_publish(CuaCollector *collector, guint64 fact)
{
    cua_memo_add(&collector->shm->memo, fact);
}

const CuaRing *cua_feed_ring(const CuaFeed *feed)
{
    return feed->ring;
}

static void clear_partial(gpointer partial)
{
    g_clear_pointer(&((CuaPartial *)partial)->bytes, g_byte_array_unref);
}

static void open_feed(CuaCollector *collector, guint32 index)
{
    CuaFeed *feed = collector->feeds[index];
    if (!feed) {
        feed = collector->feeds[index] = g_new(CuaFeed, 1);
        *feed = (CuaFeed){.collector = collector,
                          .ring = &collector->shm->rings[index].ring,
                          .index = index,
                          .link.data = feed,
                          .tail = cua_ring_stretch(index).begin,
                          .partials = g_array_new(FALSE, FALSE, sizeof(CuaPartial))};
        g_array_set_clear_func(feed->partials, clear_partial);
    }
    CuaHello hello = feed->ring->hello;
    cua_feed_greet(feed, &hello);
    feed->older = feed->thread->feed;
    feed->thread->feed = feed;
    g_queue_push_tail_link(&collector->live, &feed->link);
}

static void recycle(CuaFeed *feed)
{
    CuaCollector *collector = feed->collector;
    for (guint32 i = 0; i < collector->buffer_count; i++)
        if (collector->shm->buffer_owners[i] == feed->index + 1)
            collector->shm->buffer_owners[i] = 0;
    /* An owner that lives after all finds the head past its limit, and then its ticket gone. */
    guint64 head = feed->ring->head;
    feed->tail = cua_next_lap(MAX(feed->tail, head), cua_ring_stretch(feed->index));
    *feed->ring = (CuaRing){.head = feed->tail, .tail = feed->tail};

    cua_feed_leave_image(feed);
    g_queue_unlink(&collector->live, &feed->link);
    g_array_set_size(feed->partials, 0);
    g_clear_pointer(&feed->burst, g_free);
    feed->thread = NULL;
    feed->image = NULL;
    feed->answered = 0;
    feed->may_sleep_until_ns = 0;
    feed->broken = FALSE;
    offer(collector, feed->index);
}

void cua_feed_close(CuaFeed *feed)
{
    feed->thread->feed = NULL;
    while (feed) {
        recycle(feed);
        feed = g_steal_pointer(&feed->older);
    }
}

static void note_claims(CuaCollector *collector)
{
    guint32 claims = __atomic_load_n(&collector->shm->offers_claimed, __ATOMIC_ACQUIRE);
    while ((gint32)(claims - collector->claims_seen) > 0 &&
           collector->claims_seen != collector->offered)
        g_array_append_val(collector->claimed,
                           collector->offers[collector->claims_seen++ % CUA_RING_COUNT]);
    guint32 fresh = __atomic_load_n(&collector->shm->fresh_claimed, __ATOMIC_ACQUIRE);
    while (collector->fresh_seen < MIN(fresh, (guint32)CUA_RING_COUNT)) {
        guint16 index = (guint16)collector->fresh_seen++;
        g_array_append_val(collector->claimed, index);
    }
}

/* Moves the rings whose greeting is complete from `claimed` to `arrivals`. Returns whether any. */
static gboolean gather_arrivals(CuaCollector *collector, const CuaGuestImage *only)
{
    note_claims(collector);
    GArray *arrivals = collector->arrivals;
    guint before = arrivals->len;
    for (guint i = collector->claimed->len; i-- > 0;) {
        guint16 index = g_array_index(collector->claimed, guint16, i);
        const CuaRing *ring = &collector->shm->rings[index].ring;
        if (!__atomic_load_n(&ring->ready, __ATOMIC_ACQUIRE) ||
            (only && ring->hello.image != only->id))
            continue;
        /* A guest without a clock comes last. */
        g_array_append_vals(arrivals, &(Arrival){ring->hello.ticks - 1, index}, 1);
        g_array_remove_index_fast(collector->claimed, i);
    }
    return arrivals->len > before;
}

/* A parent's greeting is complete before its child exists. So once a second look finds no more,
 * the order of time puts every parent first. */
gboolean cua_collector_accept(CuaCollector *collector, const CuaGuestImage *only)
{
    GArray *arrivals = collector->arrivals;
    gboolean any = FALSE;
    while (gather_arrivals(collector, only))
        any = TRUE;
    if (any)
        g_array_sort(arrivals, cua_compare_u64);
    /* Greeting one drains others, which may need the rings of their image at once. */
    for (guint i = 0; i < arrivals->len;) {
        guint16 index = g_array_index(arrivals, Arrival, i).index;
        if (only && collector->shm->rings[index].ring.hello.image != only->id) {
            i++;
            continue;
        }
        g_array_remove_index(arrivals, i);
        open_feed(collector, index);
        any = TRUE;
    }
    return any;
}

static gboolean has_our_filters(pid_t tid)
{
    CuaStatus ours, theirs;
    return cua_status_read(getpid(), &ours) && ours.has_filter_count &&
           cua_status_read(tid, &theirs) && ours.seccomp_filters == theirs.seccomp_filters;
}

/* A thread that spins on a full ring takes a core from us, so we let it sleep if that is safe. */
static void tend(CuaFeed *feed)
{
    if (__atomic_load_n(&feed->ring->stalled, __ATOMIC_SEQ_CST)) {
        guint64 now_ns = cua_now_ns();
        if (now_ns > feed->may_sleep_until_ns) {
            feed->may_sleep_until_ns = now_ns + PERMIT_NS;
            feed->ring->may_sleep = has_our_filters(feed->thread->tid);
        }
        __atomic_store_n(&feed->ring->stalled, 0, __ATOMIC_SEQ_CST);
        cua_futex_wake(&feed->ring->stalled);
    } else if (feed->may_sleep_until_ns && cua_now_ns() > feed->may_sleep_until_ns) {
        feed->ring->may_sleep = 0;
        feed->may_sleep_until_ns = 0;
    }
}

static gboolean has_no_ring_left(const CuaCollector *collector)
{
    return collector->fresh_seen == CUA_RING_COUNT && collector->offered == collector->claims_seen;
}

static void find_rings(CuaCollector *collector)
{
    if (!has_no_ring_left(collector) || collector->shm->rings_exhausted)
        return;
    cua_tasks_sweep(collector->session->tasks, cua_now_ns(), TRUE);
    if (has_no_ring_left(collector)) {
        collector->shm->rings_exhausted = 1;
        cua_futex_wake(&collector->shm->rings_offered);
        cua_session_note(collector->session, CUA_NOTE_MISSING, 0,
                         "More than %d threads ran at once; the others were not recorded.",
                         CUA_RING_COUNT);
    }
}

static guint64 next_poll_ns(const CuaCollector *collector, gboolean grew)
{
    guint64 slots = collector->drained_slots, longer_ns = 2 * collector->poll_ns;
    if (!collector->session->options.selection)
        return slots >= BUSY_WAITS_SLOTS ? BUSY_WAITS_POLL_NS : MIN(longer_ns, WAITS_POLL_NS);
    if (grew || slots >= BUSY_SLOTS)
        return slots >= 16UL * BUSY_SLOTS ? BUSY_POLL_NS : 3 * BUSY_POLL_NS;
    return MIN(longer_ns, CALLS_POLL_NS);
}

guint64 cua_collector_drain(CuaCollector *collector)
{
    collector->drained_slots = 0;
    guint64 greeted_ns = cua_now_ns();
    gboolean grew = cua_collector_accept(collector, NULL);
    find_rings(collector);
    for (GList *link = collector->live.head; link; link = link->next) {
        CuaFeed *feed = link->data;
        if (cua_feed_is_behind(feed))
            cua_feed_drain_greeted(feed, greeted_ns);
        tend(feed);
    }
    cua_tasks_flush(collector->session->tasks);

    collector->poll_ns = next_poll_ns(collector, grew);
    return collector->drained_slots > CUA_BUFFER_BYTES / CUA_SLOT_SIZE / 4 ? 0 : collector->poll_ns;
}
