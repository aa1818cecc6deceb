/* What a descriptor is: its type for the sums, and its path or peer for an event. */
#include "preload/waits/wrap.h"

#include <fcntl.h>
#include <string.h>

/* stdio and others close descriptors behind our back, so an entry lasts for only one slice. Threads
 * race for entries; the worst outcome is a short wait under the wrong category. */
typedef struct {
    uint64_t checked_ticks;
    uint32_t pipe_inode; /* the last one announced */
    uint16_t fd;
    uint8_t category;
    uint8_t credit; /* prompt calls that may yet count as a file's without a look */
} Entry;

enum { ENTRY_COUNT = 1024, FIRST_CREDIT = 8 };
static CUA_WIPED_SPARSE Entry entries[ENTRY_COUNT];

static bool read_status(int fd, struct stat *file)
{
    return !cua_guest.sandboxed && CUA_SYSCALL(SYS_fstat, fd, file) == 0;
}

static void send_pipe(const struct stat *file, bool writing)
{
    CuaPipeMessage message = {file->st_ino, writing};
    cua_send_one(CUA_MESSAGE_PIPE, &message, sizeof message);
}

static __attribute__((noinline)) void refresh(Entry *entry, int fd, bool writing)
{
    struct stat file = {0};
    entry->fd = (uint16_t)fd;
    entry->credit = 0;
    entry->category = read_status(fd, &file) ? cua_category_of_file(&file) : CUA_OTHER;
    if (entry->category == CUA_PIPE && entry->pipe_inode != (uint32_t)file.st_ino) {
        entry->pipe_inode = (uint32_t)file.st_ino;
        send_pipe(&file, writing);
    }
}

CuaCategory cua_descriptor_category(int fd, bool writing, uint64_t now_ticks)
{
    Entry *entry = &entries[(unsigned)fd % ENTRY_COUNT];
    int64_t age = (int64_t)(now_ticks - entry->checked_ticks);
    if (entry->fd != (uint16_t)fd || age > (int64_t)cua_waits.slice_ticks) {
        refresh(entry, fd, writing);
        entry->checked_ticks = now_ticks;
    }
    return entry->category;
}

void cua_descriptor_opened(int fd)
{
    Entry *entry = &entries[(unsigned)fd % ENTRY_COUNT];
    entry->fd = (uint16_t)fd;
    entry->checked_ticks = 0;
    entry->credit = FIRST_CREDIT;
}

bool cua_descriptor_take_credit(int fd)
{
    Entry *entry = &entries[(unsigned)fd % ENTRY_COUNT];
    if (entry->fd != (uint16_t)fd || !entry->credit)
        return false;
    entry->credit--;
    return true;
}

void cua_descriptor_forget(int fd)
{
    Entry *entry = &entries[(unsigned)fd % ENTRY_COUNT];
    entry->checked_ticks = entry->credit = 0;
    cua_polls_forget(fd);
}

void cua_descriptor_announce(int fd)
{
    struct stat file = {0};
    if (fd <= 2 && read_status(fd, &file) && S_ISFIFO(file.st_mode))
        send_pipe(&file, fd != 0);
}

void cua_target_copy(CuaTarget *target, CuaTargetKind kind, const void *bytes, size_t size)
{
    target->kind = kind;
    target->size = size < CUA_TARGET_BYTES ? size : CUA_TARGET_BYTES;
    memcpy(target->bytes, bytes, target->size);
}

static long system_call(long number, long a, long b, long c, long d, long e)
{
    return CUA_SYSCALL(number, a, b, c, d, e);
}

static void describe_link(int fd, CuaTarget *target)
{
    static const char folder[] = "/proc/self/fd/";
    char text[sizeof folder + 10];
    char *path = text + sizeof text;
    *--path = '\0';
    do
        *--path = (char)('0' + fd % 10);
    while (fd /= 10);
    path -= sizeof folder - 1;
    memcpy(path, folder, sizeof folder - 1);

    long size = CUA_SYSCALL(SYS_readlinkat, AT_FDCWD, path, target->bytes, CUA_TARGET_BYTES);
    if (size > 0) {
        target->kind = CUA_TARGET_LINK;
        target->size = size;
    }
}

void cua_descriptor_describe(int fd, CuaTarget *target)
{
    struct stat file = {0};
    if (!read_status(fd, &file))
        return;
    target->id = file.st_ino;
    target->category = cua_category_of_file(&file);
    if (target->category == CUA_SOCKET)
        cua_target_name_socket(target, fd, system_call);
    else
        describe_link(fd, target);
}

bool cua_descriptor_is_connection(int fd)
{
    CuaTarget target = {0};
    if (!cua_guest.sandboxed)
        cua_target_name_socket(&target, fd, system_call);
    return target.kind == CUA_TARGET_PEER;
}
