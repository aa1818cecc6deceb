/* Pairs a thread's entries and returns, by stack address, into well-nested steps.
 *
 * Both recorders report through here. `stack` is the address of the call's return address. A frame
 * that a later event shows to be off the stack (longjmp, a coroutine switch) is left and *parked*
 * with its process, where a return on any thread finds it again. A return that matches nothing,
 * like the second one of fork, is dropped. */
#pragma once
#include "format/event.h"

typedef struct CuaThread CuaThread;
typedef struct CuaParked CuaParked;
typedef struct CuaSteps CuaSteps;

/* The guest has room for only the low bits of an address. Shifted to the top, they still give the
 * distance between two addresses of one stack. */
enum { CUA_STACK_KEY_SHIFT = 28 };

typedef struct {
    guint64 stack; /* shifted */
    guint64 start_ns;
    guint32 site; /* 0 for a call that the trace leaves out */
    guint32 tail; /* how many calls below it share its return */
} CuaOpenCall;

typedef struct {
    /* frames[0] is a sentinel and frames[depth] the innermost. Those above stay as they closed, or
     * are zero. */
    CuaOpenCall *frames;
    guint32 depth;
    guint32 capacity;
    guint64 last_ns;
    CuaSteps *steps;
} CuaCallStack;

/* A batch of steps on its way to the sink; one serves all threads. */
CuaSteps *cua_steps_new(CuaSink *sink, guint64 *clamped_times);
void cua_steps_free(CuaSteps *steps);
/* Call this before sending any other record of a thread. */
void cua_steps_flush(CuaSteps *steps);

void cua_calls_init(CuaCallStack *calls, CuaSteps *steps);

/* `tail`: the call was jumped to by the open call at the same stack address. `arguments` may be
 * NULL. With a `site` of 0 the call is only paired. */
void cua_calls_enter(CuaThread *thread, guint32 site, guint64 stack, gboolean tail, guint64 time_ns,
                     const guint64 *arguments);
/* An entry whose return will not be seen. */
void cua_calls_count(CuaThread *thread, guint32 site, guint64 time_ns, const guint64 *arguments);
/* Gives the entry just reported a stack. */
void cua_calls_add_stack(CuaThread *thread, guint32 frame);
/* `result` may be NULL. Returns whether any call matched. */
gboolean cua_calls_return(CuaThread *thread, guint64 stack, guint64 time_ns, const guint64 *result);
/* The thread is about to longjmp or throw: frames found abandoned later were left now. Those that
 * do not lie above `target`, the stack pointer after the jump, are parked at once; 0 if that is
 * unknown. */
void cua_calls_mark(CuaThread *thread, guint64 target, guint64 time_ns);
void cua_calls_stall(CuaThread *thread, guint64 duration_ns);
/* The innermost open call if it lies at `stack`, else NULL. */
const CuaOpenCall *cua_calls_open_at(const CuaThread *thread, guint64 stack);
/* Whether any open call of the thread lies at `stack`. */
gboolean cua_calls_is_open(const CuaThread *thread, guint64 stack);

/* The thread or its image has ended. Its calls are parked, as a coroutine may yet finish them. */
void cua_calls_leave_all(CuaThread *thread, guint64 time_ns);
void cua_calls_clear(CuaCallStack *calls);
