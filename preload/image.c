#include "preload/image.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/bytes.h"
#include "preload/clock.h"

CuaGuest cua_guest;
CUA_WIPED CuaWiped cua_wiped;
CuaHello cua_image;

static int segment_id;
static uint32_t last_epoch;

static uint64_t read_hex(const char **text)
{
    uint64_t number = 0;
    for (; **text && **text != ':'; ++*text)
        number = number << 4 | cua_hex_digit(**text);
    *text += **text == ':';
    return number;
}

static char *write_hex(char *text, uint64_t number, int digits, char after)
{
    while (digits--)
        *text++ = "0123456789abcdef"[number >> 4 * digits & 15];
    *text = after;
    return text + 1;
}

void cua_image_write_variable(char text[CUA_VARIABLE_BYTES], uint32_t ring)
{
    static const char name[] = CUA_SESSION_VARIABLE "=";
    memcpy(text, name, sizeof name);
    text = write_hex(text + strlen(name), (uint32_t)segment_id, 8, ':');
    text = write_hex(text, cua_guest.shm->nonce, 16, ':');
    write_hex(text, ring + 1, 4, '\0');
}

/* The kernel gives the creator's pid as our namespace sees it, which from below is 0. */
static bool has_inner_pids(bool if_unknown)
{
    struct shmid_ds segment = {0};
    if (CUA_SYSCALL(SYS_shmctl, segment_id, IPC_STAT, &segment) < 0)
        return if_unknown;
    return segment.shm_cpid != cua_guest.shm->tracer_pid;
}

bool cua_image_reaches_tracer(void)
{
    struct shmid_ds segment = {0};
    return CUA_SYSCALL(SYS_shmctl, segment_id, IPC_STAT, &segment) == 0 &&
           segment.shm_segsz == cua_buffer_stretch(cua_guest.shm->buffer_count).begin &&
           CUA_SYSCALL(SYS_faccessat, AT_FDCWD, cua_guest.shm->guest_path, R_OK) == 0;
}

static uint32_t next_image(void)
{
    return __atomic_add_fetch(&cua_guest.shm->images, 1, __ATOMIC_RELAXED);
}

bool cua_image_start(const char *variable)
{
    segment_id = (int)read_hex(&variable);
    uint64_t nonce = read_hex(&variable);
    long address = CUA_SYSCALL(SYS_shmat, segment_id, 0, 0);
    if (address < 0)
        return false;
    CuaShm *shm = (CuaShm *)address;
    if (shm->nonce != nonce || CUA_SYSCALL(SYS_madvise, cua_wiped_start,
                                           cua_wiped_end - cua_wiped_start, MADV_WIPEONFORK) < 0) {
        CUA_SYSCALL(SYS_shmdt, address);
        return false;
    }
    /* Dumping it would fill in every page. */
    CUA_SYSCALL(SYS_madvise, shm, cua_buffer_stretch(shm->buffer_count).begin, MADV_DONTDUMP);
    cua_guest.shm = shm;
    cua_clock_start();
    int32_t pid = (int32_t)CUA_SYSCALL(SYS_getpid);
    cua_image = (CuaHello){
        .ticks = cua_ticks(),
        .image = next_image(),
        .from_ring = (uint32_t)read_hex(&variable),
        .pid = pid,
        .tid = pid,
        .parent_pid = (int32_t)CUA_SYSCALL(SYS_getppid),
        .inner_pids = has_inner_pids(false),
    };
    cua_image_new_epoch();
    cua_guest.flags = shm->flags;
    return cua_tracer_lives();
}

void cua_image_adopt_fork(uint32_t from_ring)
{
    cua_image.ticks = cua_ticks();
    cua_image.forked_from = cua_image.image;
    cua_image.image = next_image();
    cua_image.from_ring = from_ring;
    cua_image.parent_pid = cua_image.pid;
    if (cua_guest.sandboxed) {
        cua_image.pid = cua_image.tid = cua_stored_tid();
        cua_image.inner_pids |= cua_image.pid == 1;
        return;
    }
    /* After a raw clone, the tid that libc has stored is the parent's. */
    cua_image.pid = (int32_t)CUA_SYSCALL(SYS_getpid);
    cua_image.tid = (int32_t)CUA_SYSCALL(SYS_gettid);
    cua_image.inner_pids = has_inner_pids(cua_image.inner_pids || cua_image.pid == 1);
}

void cua_image_swap_identity(CuaIdentity *other)
{
    CuaIdentity present = {cua_image, cua_wiped.epoch, cua_wiped.introducing};
    cua_image = other->image;
    cua_wiped.introducing = other->introducing;
    __atomic_store_n(&cua_wiped.epoch, other->epoch, __ATOMIC_RELEASE);
    *other = present;
}

void cua_image_new_epoch(void)
{
    uint32_t epoch = __atomic_add_fetch(&last_epoch, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&cua_wiped.epoch, epoch, __ATOMIC_RELEASE);
}

bool cua_tracer_lives(void)
{
    if (__atomic_load_n(&cua_guest.shm->alive.__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK)
        return true;
    cua_guest.flags = 0;
    cua_image_new_epoch();
    return false;
}

void cua_tracer_wake(void)
{
    __atomic_add_fetch(&cua_guest.shm->doorbell, 1, __ATOMIC_SEQ_CST);
    CUA_SYSCALL(SYS_futex, &cua_guest.shm->doorbell, FUTEX_WAKE, 1);
}

void cua_sleep_on(uint32_t *word, uint32_t value)
{
    /* Only the tracer's death needs the limit. A short one, in thousands of threads, would starve
     * the tracer that they wait for. */
    struct timespec limit = {.tv_nsec = 300000000};
    CUA_SYSCALL(SYS_futex, word, FUTEX_WAIT, value, &limit);
}
