/* The messages that a guest puts into its ring between calls: a fixed part, given here, and for
 * some a tail of bytes. Those about waits are in format/shm_waits.h.
 *
 * A message travels in pieces. Each is a CUA_SLOT_MESSAGE slot followed by words that carry seven
 * bytes each above a toggle bit. A signal handler's message may come between two pieces. */
#pragma once
#include <stdint.h>

#include "format/program.h"

enum {
    CUA_PIECE_BYTES = 7 * 64,
    CUA_MESSAGE_MAX_BYTES = 4 << 20,
    CUA_ARGUMENT_WORDS = 6,
};

static inline uint32_t cua_piece_slots(uint32_t size)
{
    return 1 + (size + 13) / 14;
}

/* Registers are no piece. They follow their slot's `meta` directly, a word each, and its stack
 * field has the lowest bits, which the toggles displace. */
static inline uint32_t cua_register_slots(uint32_t count)
{
    return (count + 2) / 2;
}

/* The `value` of a CUA_SLOT_MESSAGE slot. Its site field holds the message's kind. */
enum { CUA_PIECE_SIZE_MASK = 0xffff, CUA_PIECE_FIRST = 1 << 16, CUA_PIECE_LAST = 1 << 17 };

typedef enum {
    CUA_MESSAGE_SITE,
    CUA_MESSAGE_ARGUMENTS, /* six registers, for the entry that follows */
    CUA_MESSAGE_RESULT,    /* one, for the return that follows */
    CUA_MESSAGE_PROGRAM,
    CUA_MESSAGE_EXEC,
    CUA_MESSAGE_EXEC_FAILED, /* an int32_t pid */
    CUA_MESSAGE_FIRST_OF_WAITS = 32,
} CuaMessageKind;

/* Sent before any thread of the image uses the site. */
typedef struct {
    uint32_t site;
    uint32_t gate_word;
    uint64_t caller;
    uint64_t out_of_thunks; /* so its calls are only counted */
} CuaSiteMessage;

/* Followed by NUL-terminated strings: the path, the working directory, `argc` arguments and,
 * unless it is known, the environment as far as format/variables.h shows it. */
typedef struct {
    int32_t pid;
    uint32_t argc;
    uint64_t ticks;
    uint64_t known_environment; /* a fact from the memo, or 0 */
} CuaProgramMessage;

/* Task `pid` is about to exec; after vfork it is not the ring's owner. If the guest cannot come
 * along, a CUA_MESSAGE_PROGRAM follows. */
typedef struct {
    int32_t pid;
    uint32_t kind;
    uint64_t ticks;
} CuaExecMessage;
