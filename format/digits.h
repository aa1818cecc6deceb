/* Numbers to text, for output that goes out by the million: printf would take most of its time.
 * Each function writes at most CUA_DIGITS_MAX bytes and no NUL, and returns the end. */
#pragma once
#include <glib.h>

enum { CUA_DIGITS_MAX = 20 };

/* Exactly `width` digits, with leading zeros. */
static inline char *cua_digits_padded(char *out, guint64 number, guint width)
{
    for (guint i = width; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + width;
}

static inline guint cua_digits_count(guint64 number)
{
    guint count = 1;
    for (; number >= 10; number /= 10)
        count++;
    return count;
}

static inline char *cua_digits_decimal(char *out, guint64 number)
{
    return cua_digits_padded(out, number, cua_digits_count(number));
}

/* Exactly `width` hexadecimal digits. */
static inline char *cua_digits_hex(char *out, guint64 number, guint width)
{
    for (guint i = width; i-- > 0; number >>= 4)
        out[i] = "0123456789abcdef"[number & 15];
    return out + width;
}
