/* Names what a call waits on, from the guest's description or from outside. */
#include "tracer/waits/state.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

#include "tracer/proc.h"
#include "tracer/secrets.h"

enum { DNS_PORT = 53 };

typedef union {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
    char bytes[sizeof(struct sockaddr_un) + 1];
} Address;

static char *name_host(const Address *address, guint *port)
{
    char host[INET6_ADDRSTRLEN] = "";
    const struct in6_addr *ipv6 = &address->ipv6.sin6_addr;
    gboolean is_ipv4 = address->any.sa_family == AF_INET;
    *port = ntohs(is_ipv4 ? address->ipv4.sin_port : address->ipv6.sin6_port);
    if (is_ipv4 || IN6_IS_ADDR_V4MAPPED(ipv6)) {
        const void *ipv4 = is_ipv4 ? (const void *)&address->ipv4.sin_addr : &ipv6->s6_addr32[3];
        inet_ntop(AF_INET, ipv4, host, sizeof host);
        return *port ? g_strdup_printf("%s:%u", host, *port) : g_strdup(host);
    }
    inet_ntop(AF_INET6, ipv6, host, sizeof host);
    return *port ? g_strdup_printf("[%s]:%u", host, *port) : g_strdup(host);
}

static char *name_socket(const CuaTarget *target, CuaWaitDraft *draft)
{
    Address address = {0};
    memcpy(&address, target->bytes, MIN(target->size, sizeof address - 1));
    const char *path = address.local.sun_path;
    guint port;
    switch (address.any.sa_family) {
    case AF_INET:
    case AF_INET6: {
        char *name = name_host(&address, &port);
        if (target->kind == CUA_TARGET_PEER && port == DNS_PORT)
            draft->category = CUA_DNS;
        return name;
    }
    case AF_UNIX:
        if (target->size > sizeof(sa_family_t))
            return *path ? g_strdup(path) : g_strconcat("@", path + 1, NULL);
        return g_strdup("socketpair");
    case AF_NETLINK:
        return g_strdup("netlink");
    default:
        return g_strdup("socket");
    }
}

static char *name_link(const char *link, CuaWaitDraft *draft)
{
    if (g_str_has_prefix(link, "pipe:"))
        return g_strdup("pipe");
    if (!g_str_has_prefix(link, "anon_inode:"))
        return g_strdup(link);

    char *name = g_strdup(link + strlen("anon_inode:"));
    g_strstrip(g_strdelimit(name, "[]", ' '));
    if (!strcmp(name, "eventfd")) {
        draft->category = CUA_LOCK;
        draft->flags |= CUA_WAIT_CONDITION;
    } else if (!strcmp(name, "timerfd") || !strcmp(name, "signalfd")) {
        draft->category = CUA_SLEEP;
        draft->wakeable = !strcmp(name, "signalfd");
    } else if (!strcmp(name, "pidfd")) {
        draft->category = CUA_CHILD;
    } else {
        draft->category = !strcmp(name, "inotify") ? CUA_FILE : CUA_OTHER;
    }
    return name;
}

/* An address differs from run to run, so a lock in a module is named by its offset there. */
static char *name_lock(CuaProcessState *owner, guint64 address)
{
    guint64 bias;
    CuaFile *file = cua_libraries_file_at(owner, address, &bias);
    if (!file)
        return g_strdup_printf("0x%" G_GINT64_MODIFIER "x", address);
    const char *variable = cua_variable_at(owner->waits, file, address - bias);
    if (variable)
        return g_strdup(variable);
    return g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", cua_elf_name(file->elf), address - bias);
}

void cua_target_apply(CuaProcessState *owner, const CuaTarget *target, CuaWaitDraft *draft)
{
    if (target->category >= CUA_SLEEP && target->category < CUA_CATEGORY_COUNT)
        draft->category = target->category;
    if (target->category == CUA_PIPE) {
        draft->pipe = target->id;
        draft->writing = target->writing != 0;
    }

    g_autofree char *text = g_strndup(target->bytes, MIN(target->size, CUA_TARGET_BYTES));
    g_autofree char *name = NULL;
    if (target->kind == CUA_TARGET_NAME)
        name = g_steal_pointer(&text);
    else if (target->kind == CUA_TARGET_LINK)
        name = name_link(text, draft);
    else if (target->kind == CUA_TARGET_PEER || target->kind == CUA_TARGET_LOCAL)
        name = name_socket(target, draft);
    else if (target->kind == CUA_TARGET_LOCK)
        name = name_lock(owner, target->id);
    if (!name)
        return;

    /* Node gives its children socketpairs where others give them pipes. */
    if (owner->runtime == CUA_RUNTIME_MANAGED && !strcmp(name, "socketpair")) {
        draft->category = CUA_PIPE;
        draft->peer_process = cua_children_id(owner, -1);
    }
    g_free(draft->target);
    gboolean keep = owner->waits->session->options.keep_secrets;
    draft->target = keep ? g_steal_pointer(&name) : cua_secrets_mask_text(name);
}

gboolean cua_target_of_string(CuaProcess *process, guint64 address, CuaTarget *target)
{
    gsize size = cua_proc_peek(process->pid, address, target->bytes, CUA_TARGET_BYTES);
    target->kind = size ? CUA_TARGET_NAME : CUA_TARGET_NONE;
    target->size = strnlen(target->bytes, size);
    return size != 0;
}

static long system_call(long number, long a, long b, long c, long d, long e)
{
    return syscall(number, a, b, c, d, e);
}

static gboolean ask_socket(pid_t pid, int fd, CuaTarget *target)
{
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return FALSE;
    int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    if (copy < 0)
        return FALSE;
    cua_target_name_socket(target, copy, system_call);
    close(copy);
    return TRUE;
}

/* "0100007F:1F90", or the same with four words for IPv6. */
static void parse_table_address(const char *text, CuaTarget *target)
{
    enum { WORD_DIGITS = 8, IPV6_WORDS = 4 };
    Address address = {0};
    gsize digits = strcspn(text, ":");
    guint32 words[IPV6_WORDS] = {0};
    for (gsize i = 0; i < MIN(digits / WORD_DIGITS, IPV6_WORDS); i++) {
        g_autofree char *word = g_strndup(text + i * WORD_DIGITS, WORD_DIGITS);
        words[i] = (guint32)g_ascii_strtoull(word, NULL, 16);
    }
    address.any.sa_family = digits == WORD_DIGITS ? AF_INET : AF_INET6;
    address.ipv4.sin_port = htons(text[digits] ? g_ascii_strtoull(text + digits + 1, NULL, 16) : 0);
    if (digits == WORD_DIGITS)
        address.ipv4.sin_addr.s_addr = words[0];
    else
        memcpy(&address.ipv6.sin6_addr, words, sizeof words);
    target->size = sizeof address.ipv6;
    memcpy(target->bytes, &address, target->size);
}

/* Slower than asking the socket, but open to a process that may not be traced. */
static gboolean search_table(pid_t pid, const char *table, CuaTarget *target)
{
    g_autofree char *name = g_strconcat("net/", table, NULL);
    g_autofree char *text = cua_proc_read(pid, name, NULL);
    if (!text)
        return FALSE;
    g_autofree char *wanted = g_strdup_printf("%" G_GUINT64_FORMAT, target->id);
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char local[40], peer[40], inode[24];
        if (sscanf(line, "%*s %39s %39s %*s %*s %*s %*s %*s %*s %23s", local, peer, inode) != 3 ||
            strcmp(inode, wanted) != 0)
            continue;
        gboolean connected = !g_str_has_suffix(peer, ":0000");
        target->kind = connected ? CUA_TARGET_PEER : CUA_TARGET_LOCAL;
        parse_table_address(connected ? peer : local, target);
        return TRUE;
    }
    return FALSE;
}

gboolean cua_target_of_descriptor(CuaProcess *process, int fd, CuaTarget *target)
{
    static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6"};
    char path[64];
    struct stat file;
    g_snprintf(path, sizeof path, "/proc/%d/fd/%d", process->pid, fd);
    memset(target, 0, offsetof(CuaTarget, bytes));
    ssize_t size = readlink(path, target->bytes, CUA_TARGET_BYTES);
    struct statx status;
    /* A file on a hung server is just what a thread may be waiting on; we must not join it. */
    if (size <= 0 || statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status))
        return FALSE;
    file.st_mode = status.stx_mode;
    file.st_rdev = makedev(status.stx_rdev_major, status.stx_rdev_minor);
    target->id = status.stx_ino;
    target->category = cua_category_of_file(&file);
    if (target->category != CUA_SOCKET) {
        target->kind = CUA_TARGET_LINK;
        target->size = size;
    } else if (!ask_socket(process->pid, fd, target)) {
        for (guint i = 0; i < G_N_ELEMENTS(tables) && !target->kind; i++)
            search_table(process->pid, tables[i], target);
    }
    return TRUE;
}
