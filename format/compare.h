/* Three-way comparisons, for sorting and searching by figures. */
#pragma once
#include <glib.h>

/* -1, 0 or 1. Unlike a difference, it cannot overflow. */
#define CUA_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Orders guint64s, or structures that begin with one. */
static inline int cua_compare_u64(const void *left, const void *right)
{
    return CUA_COMPARE(*(const guint64 *)left, *(const guint64 *)right);
}
