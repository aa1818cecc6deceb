/* Which descriptor ended a poll, select or epoll_wait, and which ones it watched. */
#include "preload/waits/wrap.h"

#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>

/* epoll reports the program's own cookie, not the descriptor, so epoll_ctl is followed. */
typedef struct {
    uint64_t cookie;
    int epoll_fd_plus_one;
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

static uint16_t *hint_for(uint64_t cookie)
{
    return &cua_watch_hints[cua_scatter(cookie) % HINT_COUNT];
}

void cua_polls_forget(int fd)
{
    if ((unsigned)fd < watch_limit)
        cua_watches[fd].epoll_fd_plus_one = 0;
}

int cua_polls_watch(const CuaWrappedCall *call)
{
    int result = (int)cua_wrap_forward(call);
    if (result != 0)
        return result;
    unsigned fd = (unsigned)call->arguments[2];
    const struct epoll_event *event = (const struct epoll_event *)call->arguments[3];
    if ((int)call->arguments[1] == EPOLL_CTL_DEL) {
        cua_polls_forget((int)fd);
    } else if (fd < WATCH_COUNT) {
        cua_watches[fd] = (Watch){event->data.u64, (int)call->arguments[0] + 1};
        *hint_for(event->data.u64) = (uint16_t)fd;
        if (fd >= watch_limit)
            watch_limit = fd + 1;
    }
    return 0;
}

static int fd_of_cookie(uint64_t cookie)
{
    unsigned hint = *hint_for(cookie);
    if (cua_watches[hint].epoll_fd_plus_one && cua_watches[hint].cookie == cookie)
        return (int)hint;
    for (unsigned fd = 0; fd < watch_limit; fd++) {
        if (cua_watches[fd].epoll_fd_plus_one && cua_watches[fd].cookie == cookie) {
            *hint_for(cookie) = (uint16_t)fd;
            return (int)fd;
        }
    }
    /* It was registered past libc, as libuv does through io_uring. Such cookies are descriptors. */
    return cookie <= UINT16_MAX ? (int)cookie : -1;
}

void cua_polls_save(const CuaWrappedCall *call, CuaSelected *selected)
{
    int count = (int)call->arguments[0];
    const unsigned long *reading = (const unsigned long *)call->arguments[1];
    const unsigned long *writing = (const unsigned long *)call->arguments[2];
    for (int i = 0; i < CUA_SELECT_WORDS; i++) {
        bool used = i * WORD_BITS < count;
        selected->words[i] =
            (used && reading ? reading[i] : 0) | (used && writing ? writing[i] : 0);
    }
}

static int first_selected(const unsigned long *set, int count)
{
    for (int i = 0; set && i * WORD_BITS < count; i++)
        if (set[i])
            return i * WORD_BITS + __builtin_ctzl(set[i]);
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
    if (cua_call_kind(call) == CUA_KIND_SELECT) {
        int fd = -1;
        for (int set = 1; set <= 3 && fd < 0; set++) {
            fd = first_selected((const unsigned long *)arguments[set], (int)arguments[0]);
            *writing = set == 2;
        }
        return fd;
    }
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
        return cua_watches[index].epoll_fd_plus_one == (int)call->arguments[0] + 1 ? (int)index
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
