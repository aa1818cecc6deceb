// Calls a thousand functions in turn until cua has made its gates straight, and then one until it
// has switched them back, while another thread keeps calling. Prints how many calls it made.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <execinfo.h>
#include <thread>
#include <unistd.h>
#include <utility>

#include "format/x86_64/gate.h"

extern "C" {
#include "api.h"
}

enum { MEMBERS = 1000, STUB_CALL_BYTES = 6 };
static std::atomic<long> calls;
static std::atomic<bool> done;

template <int n> __attribute__((noipa)) long member(long x)
{
    return x * x + n;
}

template <int... n> static void call_each(std::integer_sequence<int, n...> /*unused*/)
{
    const bool right[] = {member<n>(3) == 9 + n...};
    if (memchr(right, false, sizeof right))
        _exit(1);
    calls += sizeof...(n);
}

__attribute__((noipa)) long member_by_tail(long x)
{
    return member<7>(x + 1);
}

static bool is_straight()
{
    const unsigned char *jump = (const unsigned char *)member<0>;
    while (*jump != 0xe9)
        jump++;
    int distance;
    memcpy(&distance, jump + 1, sizeof distance);
    const unsigned char *body = jump + 5 + distance + STUB_CALL_BYTES + CUA_GATE_END_DISTANCE;
    return *(const volatile unsigned char *)(body - CUA_GATE_SWITCH_DISTANCE) == CUA_GATE_STRAIGHT;
}

static int count_frames(int /*unused*/)
{
    void *frames[32];
    return backtrace(frames, 32);
}

static int fail(int x)
{
    throw x;
}

/* Returns the depth of a backtrace through a probe. */
static int do_odd_things()
{
    try {
        api_apply(fail, 1);
        _exit(2);
    } catch (int) {
        calls += 4;
    }
    if (member_by_tail(2) != 16)
        _exit(3);
    return api_apply(count_frames, 0);
}

static void keep_calling()
{
    for (; !done; usleep(100))
        do_odd_things();
}

int main()
{
    alarm(300);
    std::thread other(keep_calling);
    int depth = do_odd_things();
    while (!is_straight())
        call_each(std::make_integer_sequence<int, MEMBERS>());
    bool same_depth = do_odd_things() == depth;
    while (is_straight())
        call_each(std::make_integer_sequence<int, 8>());
    done = true;
    other.join();
    std::printf("%ld\n", calls.load());
    return !same_depth;
}
