/* The categories of time. The guest includes this header, so it needs no library. */
#pragma once

/* A category's number is its place here, so new ones go last. */
#define CUA_CATEGORIES(X)                                                                          \
    X(CPU, "cpu")                                                                                  \
    X(RUNQUEUE, "runqueue")                                                                        \
    X(LOAD, "load")                                                                                \
    X(SLEEP, "sleep")                                                                              \
    X(FILE, "file")                                                                                \
    X(PIPE, "pipe")                                                                                \
    X(SOCKET, "socket")                                                                            \
    X(DNS, "dns")                                                                                  \
    X(LOCK, "lock")                                                                                \
    X(CHILD, "child")                                                                              \
    X(TERMINAL, "terminal")                                                                        \
    X(OTHER, "other")

typedef enum {
#define X(id, name) CUA_##id,
    CUA_CATEGORIES(X)
#undef X
        CUA_CATEGORY_COUNT
} CuaCategory;

static inline const char *cua_category_name(CuaCategory category)
{
#define X(id, name) name,
    static const char *const names[] = {CUA_CATEGORIES(X)};
#undef X
    return names[category];
}
