/* Which descriptor ended a poll, select or epoll_wait, and which ones it watched. */
#include "preload/waits/wrap.h"

#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>

#include "preload/readable.h"

/* epoll reports the program's own cookie, not the descriptor, so epoll_ctl is followed. */
typedef struct {
    uint64_t cookie;
    int owner; /* its epoll descriptor plus one; or minus a tid, for that thread's event loop */
} Watch;

enum {
    WATCH_COUNT = 1 << 14,
    HINT_COUNT = 1 << 12,
    MOST_CHECKS = 16, /* system calls spent on finding a connection */
    WORD_BITS = sizeof(long) * CHAR_BIT,
};

CUA_SPARSE Watch cua_watches[WATCH_COUNT];
CUA_SPARSE uint16_t cua_watch_hints[HINT_COUNT];
static unsigned watch_limit; /* no descriptor from here on has been watched */
static bool has_io_uring;

static uint16_t *hint_for(uint64_t cookie)
{
    return &cua_watch_hints[cua_scatter(cookie) % HINT_COUNT];
}

void cua_polls_forget(int fd)
{
    if ((unsigned)fd < watch_limit)
        cua_watches[fd].owner = 0;
}

static void add_watch(unsigned fd, Watch watch)
{
    if (fd >= WATCH_COUNT)
        return;
    cua_watches[fd] = watch;
    *hint_for(watch.cookie) = (uint16_t)fd;
    if (fd >= watch_limit)
        watch_limit = fd + 1;
}

void cua_polls_note_io_uring(void)
{
    has_io_uring = true;
}

void cua_polls_connected(int fd)
{
    if (has_io_uring && (unsigned)fd < WATCH_COUNT && cua_watches[fd].owner <= 0)
        add_watch(fd, (Watch){fd, -cua_stored_tid()});
}

int cua_polls_watch(const CuaWrappedCall *call)
{
    int result = (int)cua_wrap_forward(call);
    if (result != 0)
        return result;
    unsigned fd = (unsigned)call->arguments[2];
    const struct epoll_event *event = (const struct epoll_event *)call->arguments[3];
    if ((int)call->arguments[1] == EPOLL_CTL_DEL)
        cua_polls_forget((int)fd);
    else
        add_watch(fd, (Watch){event->data.u64, (int)call->arguments[0] + 1});
    return 0;
}

static int fd_of_cookie(uint64_t cookie)
{
    unsigned hint = *hint_for(cookie);
    if (cua_watches[hint].owner && cua_watches[hint].cookie == cookie)
        return (int)hint;
    for (unsigned fd = 0; fd < watch_limit; fd++) {
        if (cua_watches[fd].owner && cua_watches[fd].cookie == cookie) {
            *hint_for(cookie) = (uint16_t)fd;
            return (int)fd;
        }
    }
    /* It was registered past libc, as libuv does through io_uring. Such cookies are descriptors. */
    return cookie <= UINT16_MAX ? (int)cookie : -1;
}

/* The count may be more than the set holds, since the kernel cuts it to the descriptor table. */
static void save_set(const CuaWrappedCall *call, const unsigned long *set, CuaSelected *selected)
{
    bool is_callers = (uintptr_t)set - (uintptr_t)call < CUA_PAGE_BYTES;
    for (int i = 0; set && i < CUA_SELECT_WORDS && i * WORD_BITS < (int)call->arguments[0]; i++) {
        bool is_new_page = !i || (uintptr_t)&set[i] % CUA_PAGE_BYTES == 0;
        if (is_new_page && !is_callers && !cua_is_readable(&set[i]))
            return;
        selected->words[i] |= set[i];
    }
}

void cua_polls_save(const CuaWrappedCall *call, CuaSelected *selected)
{
    *selected = (CuaSelected){0};
    save_set(call, (const unsigned long *)call->arguments[1], selected);
    save_set(call, (const unsigned long *)call->arguments[2], selected);
}

/* Goes through the three sets side by side, so it stops within the words that the kernel wrote. */
static int first_selected(const long *arguments, bool *writing)
{
    for (long i = 0; i * WORD_BITS < (int)arguments[0]; i++) {
        for (int which = 1; which <= 3; which++) {
            const unsigned long *set = (const unsigned long *)arguments[which];
            *writing = which == 2;
            if (set && set[i])
                return (int)i * WORD_BITS + __builtin_ctzl(set[i]);
        }
    }
    return -1;
}

int cua_polls_ready(const CuaWrappedCall *call, bool *writing)
{
    const long *arguments = call->arguments;
    if (cua_call_kind(call) == CUA_KIND_EPOLL) {
        const struct epoll_event *event = (const struct epoll_event *)arguments[1];
        *writing = (event->events & (EPOLLIN | EPOLLOUT)) == EPOLLOUT;
        return fd_of_cookie(event->data.u64);
    }
    if (cua_call_kind(call) == CUA_KIND_SELECT)
        return first_selected(arguments, writing);
    const struct pollfd *polled = (const struct pollfd *)arguments[0];
    for (unsigned i = 0; i < (unsigned)arguments[1]; i++) {
        if (polled[i].revents) {
            *writing = (polled[i].events & (POLLIN | POLLOUT)) == POLLOUT;
            return polled[i].fd;
        }
    }
    return -1;
}

/* The descriptor in place `index` of those that a call may have watched; -1 if it did not. */
static int watched_at(const CuaWrappedCall *call, const CuaSelected *selected, unsigned index)
{
    switch (cua_call_kind(call)) {
    case CUA_KIND_EPOLL:
        return cua_watches[index].owner == (int)call->arguments[0] + 1 ||
                       cua_watches[index].owner == -cua_stored_tid()
                   ? (int)index
                   : -1;
    case CUA_KIND_SELECT:
        return selected->words[index / WORD_BITS] >> index % WORD_BITS & 1 ? (int)index : -1;
    default:
        return ((const struct pollfd *)call->arguments[0])[index].fd;
    }
}

int cua_polls_connection(const CuaWrappedCall *call, const CuaSelected *selected)
{
    CuaCallKind kind = cua_call_kind(call);
    unsigned count = kind == CUA_KIND_EPOLL    ? watch_limit
                     : kind == CUA_KIND_SELECT ? CUA_SELECT_WORDS * WORD_BITS
                                               : (unsigned)call->arguments[1];
    /* From the last: a program opens its listeners and pipes before its connections. */
    for (unsigned checks = 0; count-- && checks < MOST_CHECKS;) {
        int fd = watched_at(call, selected, count);
        if (fd >= 0 && cua_descriptor_is_connection(fd))
            return fd;
        checks += fd >= 0;
    }
    return -1;
}

int cua_polls_inner_connection(int epoll_fd)
{
    CuaWrappedCall inner = {.arguments = {epoll_fd}, .id = CUA_CALL_epoll_wait};
    return cua_polls_connection(&inner, &(CuaSelected){0});
}
