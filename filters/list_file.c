#include "filters/list_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filters/error.h"

enum { LIMIT_BYTES = CUA_LIST_LIMIT_MB << 20, BLOCK_BYTES = 1 << 16 };

const char *cua_list_file_name(const char *path)
{
    return g_str_equal(path, "-") ? "the standard input" : path;
}

static gboolean is_elf(const char *bytes, gsize size)
{
    return size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
}

static gboolean check_text(const char *text, gsize size, const char *name, GError **error)
{
    guint line = 1;
    for (gsize i = 0; i < size; i++) {
        guchar byte = text[i];
        if (byte >= ' ')
            continue;
        line += byte == '\n';
        if (byte < '\t' || byte > '\r') {
            g_set_error(error, CUA_FILTER_ERROR, 0,
                        "%s is binary data (byte 0x%02x in line %u), but -E takes a text file with "
                        "one name a line; make one with: cua symbols LIBRARY",
                        name, byte, line);
            return FALSE;
        }
    }
    return TRUE;
}

char *cua_list_file_decode(const char *bytes, gsize size, const char *name, GError **error)
{
    if (is_elf(bytes, size)) {
        g_set_error(error, CUA_FILTER_ERROR, 0,
                    "%s is an ELF file, but -E takes a list of names; make one with: "
                    "cua symbols %s",
                    name, g_str_equal(name, cua_list_file_name("-")) ? "LIBRARY" : name);
        return NULL;
    }
    /* PowerShell's ">" and Notepad's "Unicode" write UTF-16 with a byte-order mark. */
    g_autofree char *converted = NULL;
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
        bytes = converted = g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
        if (!converted) {
            g_set_error(error, CUA_FILTER_ERROR, 0,
                        "%s starts as UTF-16 text but does not go on so; save it as UTF-8", name);
            return NULL;
        }
    }
    return check_text(bytes, size, name, error) ? g_strndup(bytes, size) : NULL;
}

/* Reads until the end, or until there are more than `limit` bytes. Fails with errno set. */
static gboolean read_up_to(int fd, gsize limit, GString *bytes)
{
    while (bytes->len <= limit) {
        gsize size = bytes->len;
        g_string_set_size(bytes, size + BLOCK_BYTES);
        ssize_t got = read(fd, bytes->str + size, BLOCK_BYTES);
        g_string_truncate(bytes, size + MAX(got, 0));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return FALSE;
    }
    return TRUE;
}

static char *read_from(int fd, const char *name, GError **error)
{
    struct stat status;
    gboolean too_large = fd >= 0 && fstat(fd, &status) == 0 && status.st_size > LIMIT_BYTES;
    g_autoptr(GString) bytes = g_string_new(NULL);
    /* The start of a large file is still worth reading: it may be the library itself. */
    if (fd < 0 || !read_up_to(fd, too_large ? SELFMAG : LIMIT_BYTES, bytes)) {
        g_set_error(error, CUA_FILTER_ERROR, 0, "cannot read the list %s: %s", name,
                    g_strerror(errno));
        return NULL;
    }
    if ((too_large || bytes->len > LIMIT_BYTES) && !is_elf(bytes->str, bytes->len)) {
        g_set_error(error, CUA_FILTER_ERROR, 0,
                    "%s is larger than %d MB, the limit for a list; check that it is the right "
                    "file, or shorten it with globs such as api_*",
                    name, CUA_LIST_LIMIT_MB);
        return NULL;
    }
    return cua_list_file_decode(bytes->str, bytes->len, name, error);
}

char *cua_list_file_read(const char *path, GError **error)
{
    if (g_str_equal(path, "-"))
        return read_from(STDIN_FILENO, cua_list_file_name(path), error);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char *text = read_from(fd, path, error);
    if (fd >= 0)
        close(fd);
    return text;
}
