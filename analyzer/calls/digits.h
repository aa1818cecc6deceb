/* Registers and microseconds as text, on the terms of format/digits.h. */
#pragma once
#include <string.h>

#include "format/digits.h"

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

/* Exactly six digits, in three pairs that need not wait for each other. */
static inline char *cua_digits_six(char *out, guint32 number)
{
    const guint32 pairs[] = {number / 10000, number / 100 % 100, number % 100};
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        *out++ = (char)('0' + pairs[i] / 10);
        *out++ = (char)('0' + pairs[i] % 10);
    }
    return out;
}

/* A register of unknown type, as ltrace guesses: decimal if small, else hexadecimal. */
static inline char *cua_digits_register(char *out, guint64 value)
{
    const guint64 small = 1000000;
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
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
