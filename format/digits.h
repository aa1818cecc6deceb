/* Numbers to text, for output that goes out by the million: printf would take most of its time.
 * Each function writes at most CUA_DIGITS_MAX bytes and no NUL, and returns the end. */
#pragma once
#include <glib.h>
#include <string.h>

enum { CUA_DIGITS_MAX = 20 };

/* Exactly `width` digits, with leading zeros. */
static inline char *cua_digits_padded(char *out, guint64 number, guint width)
{
#define TENS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
    static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
        TENS("6") TENS("7") TENS("8") TENS("9");
#undef TENS
    guint left = width;
    for (; left >= 2; left -= 2, number /= 100)
        memcpy(out + left - 2, pairs + 2 * (number % 100), 2);
    if (left > 0)
        out[0] = (char)('0' + number % 10);
    return out + width;
}

static inline guint cua_digits_count(guint64 number)
{
    guint count = 1;
    for (; number >= 10000; number /= 10000)
        count += 4;
    return count + (number >= 10) + (number >= 100) + (number >= 1000);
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
