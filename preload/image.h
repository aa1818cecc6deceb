/* Who this address space is, and whether it is still the one that our threads think it is.
 *
 * The *epoch* is the one word that the stub checks. The kernel zeroes it in the child of any kind
 * of fork, and we change it when what the tracer was told has gone stale. */
#pragma once
#include "preload/guest.h"

#define CUA_NO_EPOCH UINT32_MAX

typedef struct {
    _Alignas(64) uint32_t epoch;
    uint32_t introducing; /* the tid of the thread that is making a forked child known */
} CuaWiped;

extern CuaWiped cua_wiped;
/* The present image, as its first thread described it. */
extern CuaHello cua_image;

/* Attaches the segment that `variable` names. Returns false if it cannot be reached. */
bool cua_image_start(const char *variable);
/* Whether a program that this task execs could attach the segment. */
bool cua_image_reaches_tracer(void);
/* Writes the session's variable, for an exec by the owner of `ring`. */
enum { CUA_VARIABLE_BYTES = 64 };
void cua_image_write_variable(char text[CUA_VARIABLE_BYTES], uint32_t ring);

/* In a forked child, before the epoch is set again: makes up its identity. */
void cua_image_adopt_fork(uint32_t from_ring);
void cua_image_new_epoch(void);

/* Once the tracer has gone, this makes the guest inert and returns false. */
bool cua_tracer_lives(void);
void cua_tracer_wake(void);
/* Sleeps while `*word` is `value`, for a fraction of a second at most. */
void cua_sleep_on(uint32_t *word, uint32_t value);

/* All that tells this image from the one that it was forked from. */
typedef struct {
    CuaHello image;
    uint32_t epoch;
    uint32_t introducing;
} CuaIdentity;

void cua_image_swap_identity(CuaIdentity *other);
