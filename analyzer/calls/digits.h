/* Numbers to text, for lines that go out by the million: printf would take most of their time.
 * Each function needs room for CUA_DIGITS_MAX bytes, writes no NUL, and returns the end. */
#pragma once
#include <glib.h>
#include <string.h>

enum { CUA_DIGITS_MAX = 20 };

/* Exactly `width` digits, with leading zeros. */
static inline char *cua_digits_padded(char *out, guint64 number, guint width)
{
    for (guint i = width; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + width;
}

/* Eight hexadecimal digits, all at once: spreads the nibbles over bytes, then adds '0' to each,
 * and the way on to 'a' to those above 9. */
static inline void cua_digits_hex8(char *out, guint32 number)
{
    const guint64 ones = 0x0101010101010101;
    guint64 bytes = number;
    bytes = (bytes | bytes << 16) & 0x0000ffff0000ffff;
    bytes = (bytes | bytes << 8) & 0x00ff00ff00ff00ff;
    bytes = (bytes | bytes << 4) & 15 * ones;
    bytes += '0' * ones + ((bytes + 6 * ones) >> 4 & ones) * ('a' - '9' - 1);
    bytes = GUINT64_TO_BE(bytes);
    memcpy(out, &bytes, sizeof bytes);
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
    if (number >= 10)
        return cua_digits_padded(out, number, cua_digits_count(number));
    *out = (char)('0' + number);
    return out + 1;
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
    value <<= 64 - 4 * width;
    cua_digits_hex8(out, (guint32)(value >> 32));
    cua_digits_hex8(out + 8, (guint32)value);
    return out + width;
}
