/* Numbers to text, for lines that go out by the million: printf would take most of their time.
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

/* A register of unknown type, as ltrace guesses: decimal if small, else hexadecimal. */
static inline char *cua_digits_register(char *out, guint64 value)
{
    const guint64 small = 1000000;
    if (value <= small)
        return cua_digits_decimal(out, value);
    if (-value <= small) {
        *out = '-';
        return cua_digits_decimal(out + 1, -value);
    }
    *out++ = '0';
    *out++ = 'x';
    guint width = (g_bit_storage(value) + 3) / 4;
    for (guint i = width; i-- > 0; value >>= 4)
        out[i] = "0123456789abcdef"[value & 15];
    return out + width;
}
