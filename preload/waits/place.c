/* Where the program is: a line of a bash script, or else a snapshot of the stack. */
#include "preload/waits/wrap.h"

#include <link.h>
#include <string.h>

#include "preload/environment.h"
#include "preload/readable.h"

static struct {
    bool looked_up;
    int (*line_number)(void);
    const char *(*script_name)(void);
} bash;

static uintptr_t main_stack_end;
static uintptr_t program_headers;
static uint64_t name_fact;

/* Its stack says nothing about its script, and it would send one for every command. */
static bool is_shell;

void cua_place_start(char **argv)
{
    const char *name = argv[0] ?: "";
    for (const char *letter = name; *letter; letter++)
        if (*letter == '/')
            name = letter + 1;
    is_shell = !strcmp(name, "sh") || !strcmp(name, "dash") || !strcmp(name, "make");
    name_fact = cua_fact_add_bytes(CUA_FACT_NAMELESS_PLACE, name, strlen(name));
    main_stack_end = (uintptr_t)argv;
}

void cua_place_find_program(char **envp)
{
    program_headers = cua_auxiliary_value(envp, AT_PHDR);
}

void cua_place_prepare(void)
{
    if (bash.looked_up)
        return;
    bash.line_number = cua_first_symbol("executing_line_number");
    if (bash.line_number)
        bash.script_name = cua_first_symbol("get_name_for_error");
    bash.looked_up = true;
}

bool cua_place_send_line(void)
{
    const char *name = bash.script_name ? bash.script_name() : NULL;
    if (!name)
        return false;
    uint32_t line = (uint32_t)bash.line_number();
    CuaPart parts[] = {{&line, sizeof line}, {name, strlen(name)}};
    cua_send(CUA_MESSAGE_SCRIPT_LINE, parts, 2);
    return true;
}

static size_t readable_stack_bytes(uintptr_t start)
{
    /* glibc puts a thread's descriptor at the top of its stack. */
    uintptr_t limit = start + CUA_STACK_BYTES;
    if (main_stack_end > start && main_stack_end < limit)
        limit = main_stack_end;
    if (cua_thread_self() > start && cua_thread_self() < limit)
        limit = cua_thread_self();

    uintptr_t end = (start + CUA_PAGE_BYTES - 1) & -(uintptr_t)CUA_PAGE_BYTES;
    while (end < limit && cua_is_readable((const void *)end))
        end += CUA_PAGE_BYTES;
    return (end < limit ? end : limit) - start;
}

static size_t find_repairs(const uintptr_t *stack, size_t size, CuaStackRepair *repairs)
{
    size_t count = 0;
    for (size_t i = 0; i < size / sizeof *stack && count < CUA_STACK_REPAIRS; i++) {
        uintptr_t real = cua_real_return(stack[i]);
        if (real != stack[i])
            repairs[count++] = (CuaStackRepair){i * sizeof *stack, real};
    }
    return count;
}

/* A program's first bytes have its build id, and the number of sections that stripping has left. */
static uint64_t place_fact(const CuaWrappedCall *call, uintptr_t pc)
{
    enum { HEAD_BYTES = 1024 };
    if (!program_headers || (cua_wrappers[cua_call_id(call)].category != CUA_CHILD &&
                             cua_call_kind(call) != CUA_KIND_FORK))
        return 0;
    const void *head = (const void *)(program_headers & -(uintptr_t)CUA_PAGE_BYTES);
    return cua_fact_add_word(cua_fact_add_bytes(name_fact, head, HEAD_BYTES),
                             pc - _r_debug.r_map->l_addr);
}

void cua_place_send(const CuaWrappedCall *call)
{
    cua_place_prepare();
    if (cua_place_send_line() || is_shell)
        return;

    CuaStackMessage message = {0};
    CuaStackRepair repairs[CUA_STACK_REPAIRS];
    uintptr_t pc = cua_real_return((uintptr_t)call->return_address);
    message.stack_pointer = cua_call_registers(call, pc, message.registers);
    const uintptr_t *stack = (const uintptr_t *)message.stack_pointer;
    message.place = place_fact(call, pc);
    size_t size = cua_memo_has(&cua_guest.shm->memo, message.place)
                      ? 0
                      : readable_stack_bytes(message.stack_pointer);
    if (cua_guest.flags & CUA_GUEST_CALLS)
        message.repair_count = find_repairs(stack, size, repairs);

    CuaPart parts[] = {
        {&message, sizeof message},
        {repairs, message.repair_count * sizeof *repairs},
        {stack, size},
    };
    cua_send(CUA_MESSAGE_STACK, parts, 3);
}
