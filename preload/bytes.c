#include "preload/bytes.h"

#include <stdint.h>

/* libc's headers declare these with default visibility. */
__asm__(".hidden memcpy, memset, strlen, strcmp, strncmp");

/* Keeps the compiler from turning a loop back into a call of the function that it is in. */
#define OPAQUE(value) __asm__("" : "+r"(value))

typedef uint64_t __attribute__((may_alias, aligned(1))) Word;

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    size_t done = 0;
    for (; done + sizeof(Word) <= size; done += sizeof(Word)) {
        *(Word *)((char *)to + done) = *(const Word *)((const char *)from + done);
        OPAQUE(done);
    }
    for (; done < size; done++) {
        ((char *)to)[done] = ((const char *)from)[done];
        OPAQUE(done);
    }
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    size_t done = 0;
    for (; done + sizeof(Word) <= size; done += sizeof(Word)) {
        *(Word *)((char *)to + done) = (uint8_t)byte * 0x0101010101010101U;
        OPAQUE(done);
    }
    for (; done < size; done++) {
        ((char *)to)[done] = (char)byte;
        OPAQUE(done);
    }
    return to;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    for (; text[length]; length++)
        OPAQUE(length);
    return length;
}

int strncmp(const char *a, const char *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i] || !a[i])
            return (unsigned char)a[i] - (unsigned char)b[i];
    return 0;
}

int strcmp(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return (unsigned char)*a - (unsigned char)*b;
}

const char *cua_after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}
