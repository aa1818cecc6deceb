/* Facts that hold for many processes of a tree, so that only the first has to find them out.
 *
 * A fact is a hash of all that it depends on. Two may share a place, and then the older one is
 * forgotten, which costs only time. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CUA_MEMO_FACTS = 256 };

typedef struct {
    uint64_t facts[CUA_MEMO_FACTS];
} CuaMemo;

typedef enum {
    CUA_FACT_PLAIN_PROGRAM = 1, /* a file loads the guest, and changes no privileges */
    CUA_FACT_ENVIRONMENT,       /* the tracer keeps the summary of an environment */
    CUA_FACT_NAMELESS_PLACE,    /* a call's stack would show only addresses */
} CuaFactKind;

/* A fact begins as its kind. The guest has no library to hash with. */
static inline uint64_t cua_fact_add_word(uint64_t fact, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(fact ^ word) * 0x9e3779b97f4a7c15;
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + 1;
}

static inline uint64_t cua_fact_add_bytes(uint64_t fact, const void *bytes, size_t size)
{
    const uint8_t *next = bytes;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        __builtin_memcpy(&word, next, sizeof word);
        fact = cua_fact_add_word(fact, word);
    }
    for (word = 1; size--;)
        word = word << 8 | next[size];
    return cua_fact_add_word(fact, word);
}

static inline bool cua_memo_has(const CuaMemo *memo, uint64_t fact)
{
    return fact && __atomic_load_n(&memo->facts[fact % CUA_MEMO_FACTS], __ATOMIC_RELAXED) == fact;
}

static inline void cua_memo_add(CuaMemo *memo, uint64_t fact)
{
    __atomic_store_n(&memo->facts[fact % CUA_MEMO_FACTS], fact, __ATOMIC_RELAXED);
}
