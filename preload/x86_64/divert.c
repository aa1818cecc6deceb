/* Patches libc's execve, which is `[endbr64;] mov $SYS_execve, %eax; syscall; ...`. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "preload/bytes.h"
#include "preload/machine.h"

typedef struct __attribute__((packed)) {
    uint8_t move_to_rcx[2];
    void *target;
    uint8_t jump_to_rcx[2];
} FarJump;

bool cua_divert_execve(void *execve, size_t size, void *hook)
{
    static const uint8_t landing[] = {0xf3, 0x0f, 0x1e, 0xfa};
    static const uint8_t expected[] = {0xb8, SYS_execve, 0, 0, 0, 0x0f, 0x05};
    uint8_t *code = execve;
    if (strncmp(execve, (const char *)landing, sizeof landing) == 0)
        code += sizeof landing;
    for (size_t i = 0; i < sizeof expected; i++)
        if (code[i] != expected[i])
            return false;
    code += 5;
    if (code + sizeof(FarJump) > (uint8_t *)execve + size)
        return false;

    uintptr_t page = (uintptr_t)code & -4096UL, span = (uintptr_t)code + sizeof(FarJump) - page;
    if (CUA_SYSCALL(SYS_mprotect, page, span, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
        return false;
    *(FarJump *)code = (FarJump){{0x48, 0xb9}, hook, {0xff, 0xe1}};
    CUA_SYSCALL(SYS_mprotect, page, span, PROT_READ | PROT_EXEC);
    return true;
}
