/* Runs random instructions where they are and relocated, from equal states, and compares all that
 * the processor leaves behind: registers, flags, memory, the red zone and where control went. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "tracer/plan/relocate.h"

enum { SEED = 20260101, ROUNDS = 20000, REGISTERS = 16, RCX = 1, RSP = 4, WORDS = 64 };
enum { ARITHMETIC_FLAGS = 0x8d5, FIXED_FLAGS = 0x202 };

typedef struct {
    guint64 registers[REGISTERS];
    guint64 flags;
} Cpu;

/* Code and data lie close together, as in a library. */
typedef struct {
    guint8 before[64];
    guint8 code[64];
    guint8 after[64];
    guint8 copy[CUA_RELOCATED_MAX];
    struct Memory {
        guint64 data[WORDS];
        guint64 stack[WORDS];
        guint64 exit; /* which of the three places control came to */
    } memory;
} Page;

Cpu relocate_test_cpu;
guint64 relocate_test_address, relocate_test_stack;
/* Loads relocate_test_cpu and jumps to relocate_test_address, which is to jump to the second label;
 * that stores the registers again and returns. */
void relocate_test_run(void);
void relocate_test_leave(void);
__asm__(".text\n"
        "relocate_test_run:\n"
        "  .irp r, rbx, rbp, r12, r13, r14, r15\n push %\\r\n .endr\n"
        "  mov %rsp, relocate_test_stack(%rip)\n"
        "  pushq relocate_test_cpu+128(%rip)\n popfq\n"
        "  .set .Lat, 0\n"
        "  .irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "  mov relocate_test_cpu+.Lat(%rip), %\\r\n .set .Lat, .Lat+8\n .endr\n"
        "  jmp *relocate_test_address(%rip)\n"
        "relocate_test_leave:\n"
        "  .set .Lat, 0\n"
        "  .irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "  mov %\\r, relocate_test_cpu+.Lat(%rip)\n .set .Lat, .Lat+8\n .endr\n"
        "  mov relocate_test_stack(%rip), %rsp\n"
        "  pushfq\n popq relocate_test_cpu+128(%rip)\n"
        "  .irp r, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n"
        "  ret\n");

typedef struct {
    GRand *random;
    Page *page;
    guint8 *end; /* of the instruction so far */
    Cpu cpu;
    gboolean is_rip_relative;
} Trial;

#define PUT(trial, ...)                                                                            \
    put(trial, (const guint8[]){__VA_ARGS__}, sizeof((const guint8[]){__VA_ARGS__}))

static void put(Trial *trial, const void *bytes, gsize size)
{
    trial->end = mempcpy(trial->end, bytes, size);
}

static guint below(Trial *trial, guint limit)
{
    return g_rand_int_range(trial->random, 0, (gint32)limit);
}

static guint64 any_word(Trial *trial)
{
    return (guint64)g_rand_int(trial->random) << 32 | g_rand_int(trial->random);
}

/* A distance of `size` bytes, in an instruction that goes on for `more`. */
static void put_distance(Trial *trial, const void *to, gsize size, gsize more)
{
    gint32 distance = (gint32)((const guint8 *)to - (trial->end + size + more));
    put(trial, &distance, size);
}

static guint8 *any_target(Trial *trial)
{
    return below(trial, 2) ? trial->page->before : trial->page->after;
}

static void make_arithmetic(Trial *trial)
{
    guint8 operation = below(trial, 8) << 3 | 1; /* add, or, adc, sbb, and, sub, xor, cmp */
    PUT(trial, 0x40 | below(trial, 16), operation, 0xc0 | below(trial, 64));
}

static void make_rip_relative(Trial *trial)
{
    static const struct {
        guint8 opcode;
        guint8 immediate_size;
    } forms[] = {{0x01, 0}, {0x13, 0}, {0x39, 0}, {0x87, 0}, {0x89, 0}, {0x8b, 0},
                 {0x8d, 0}, {0x83, 1}, {0x81, 4}, {0x6b, 1}, {0x69, 4}, {0xc1, 1}};
    guint form = below(trial, G_N_ELEMENTS(forms));
    guint64 immediate = any_word(trial);
    PUT(trial, 0x40 | below(trial, 16), forms[form].opcode, below(trial, 8) << 3 | 5);
    put_distance(trial, &trial->page->memory.data[below(trial, WORDS)], 4,
                 forms[form].immediate_size);
    put(trial, &immediate, forms[form].immediate_size);
    trial->is_rip_relative = TRUE;
}

static void make_branch(Trial *trial)
{
    if (!below(trial, 4))
        PUT(trial, below(trial, 2) ? 0xf2 : 0x3e); /* bnd, or a hint */
    gsize size = below(trial, 2) ? 1 : 4;
    if (!below(trial, 8))
        PUT(trial, size == 1 ? 0xeb : 0xe9);
    else if (size == 1)
        PUT(trial, 0x70 | below(trial, 16));
    else
        PUT(trial, 0x0f, 0x80 | below(trial, 16));
    put_distance(trial, any_target(trial), size, 0);
}

/* loopne, loope, loop and jrcxz, on rcx or ecx. */
static void make_counted_branch(Trial *trial)
{
    trial->cpu.registers[RCX] = below(trial, 3) | (guint64)below(trial, 2) << 32;
    if (below(trial, 2))
        PUT(trial, 0x67);
    PUT(trial, 0xe0 | below(trial, 4));
    put_distance(trial, any_target(trial), 1, 0);
}

static void make_call(Trial *trial)
{
    PUT(trial, 0xe8);
    put_distance(trial, any_target(trial), 4, 0);
}

static void make_indirect(Trial *trial)
{
    struct Memory *memory = &trial->page->memory;
    guint8 operation = below(trial, 2) ? 2 << 3 : 4 << 3; /* call or jmp */
    guint64 target = (guint64)any_target(trial);
    guint word = below(trial, WORDS / 4), reg = 8 + below(trial, 4);
    memory->data[word] = memory->stack[WORDS / 2 + word] = target;
    switch (below(trial, 6)) {
    case 0:
        trial->cpu.registers[reg] = target;
        PUT(trial, 0x41, 0xff, 0xc0 | operation | (reg & 7));
        break;
    case 1:
        trial->cpu.registers[reg] = (guint64)memory->data;
        PUT(trial, 0x41, 0xff, 0x40 | operation | (reg & 7), word * 8);
        break;
    case 2:
        PUT(trial, 0xff, operation | 5);
        put_distance(trial, &memory->data[word], 4, 0);
        trial->is_rip_relative = TRUE;
        break;
    case 3:
        PUT(trial, 0xff, 0x44 | operation, 0x24, word * 8); /* on the stack */
        break;
    case 4:
        PUT(trial, 0xff, 0x84 | operation, 0x24, word * 8, 0, 0, 0);
        break;
    default:
        trial->cpu.registers[RCX] = word;
        PUT(trial, 0xff, 0x04 | operation, 0xcc); /* (%rsp,%rcx,8) */
    }
}

static void make_stack_operation(Trial *trial)
{
    trial->page->memory.stack[WORDS / 2] = (guint64)any_target(trial);
    PUT(trial, below(trial, 4) ? 0x50 | below(trial, 16) : 0xc3); /* push, pop or ret */
}

/* Notes `number` and leaves, without a change to any register or flag. */
static void put_exit(Trial *trial, guint8 *at, guint8 number)
{
    guint64 leave = (guint64)relocate_test_leave;
    trial->end = at;
    PUT(trial, 0xc6, 0x05);
    put_distance(trial, &trial->page->memory.exit, 4, 1);
    PUT(trial, number, 0xff, 0x25, 0, 0, 0, 0);
    put(trial, &leave, sizeof leave);
}

static void make_trial(Trial *trial)
{
    static void (*const makers[])(Trial *) = {
        make_arithmetic, make_rip_relative, make_branch,          make_counted_branch,
        make_call,       make_indirect,     make_stack_operation,
    };
    struct Memory *memory = &trial->page->memory;
    for (guint i = 0; i < WORDS; i++) {
        memory->data[i] = any_word(trial);
        memory->stack[i] = any_word(trial);
        trial->cpu.registers[i % REGISTERS] = any_word(trial);
    }
    memory->exit = 0;
    trial->cpu.registers[RSP] = (guint64)&memory->stack[WORDS / 2];
    trial->cpu.flags = (any_word(trial) & ARITHMETIC_FLAGS) | FIXED_FLAGS;

    trial->end = trial->page->code;
    makers[below(trial, G_N_ELEMENTS(makers))](trial);
    put_exit(trial, trial->end, 1);
    put_exit(trial, trial->page->before, 2);
    put_exit(trial, trial->page->after, 3);
}

static Cpu run(Cpu cpu, const guint8 *code)
{
    relocate_test_cpu = cpu;
    relocate_test_address = (guint64)code;
    relocate_test_run();
    return relocate_test_cpu;
}

static void compare_runs(const Trial *trial, const guint8 *copy)
{
    struct Memory *memory = &trial->page->memory, start = *memory;
    Cpu expected = run(trial->cpu, trial->page->code);
    struct Memory expected_memory = *memory;
    *memory = start;
    Cpu actual = run(trial->cpu, copy);
    assert_int_not_equal(memory->exit, 0);
    assert_memory_equal(&actual, &expected, sizeof actual);
    assert_memory_equal(memory, &expected_memory, sizeof *memory);
}

static void run_trials(gsize distance)
{
    gsize size = distance + sizeof(Page);
    guint8 *space = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(space, MAP_FAILED);
    Page *page = (Page *)space;
    guint8 *copy = space + offsetof(Page, copy) + distance;
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (guint round = 0; round < ROUNDS; round++) {
        Trial trial = {.random = random, .page = page};
        make_trial(&trial);
        gsize copied = cua_relocate_one(page->code, sizeof page->code, (guint64)page->code,
                                        (guint64)copy, copy);
        assert_int_equal(copied == 0, trial.is_rip_relative && distance > G_MAXINT32);
        if (copied)
            compare_runs(&trial, copy);
    }
    munmap(space, size);
}

static void a_near_copy_does_the_same(void **state G_GNUC_UNUSED)
{
    run_trials(0);
}

static void a_copy_at_the_edge_of_reach_does_the_same(void **state G_GNUC_UNUSED)
{
    run_trials(0x7fff0000);
}

static void a_copy_out_of_reach_does_the_same_or_is_refused(void **state G_GNUC_UNUSED)
{
    run_trials(0x80010000);
}

static void what_cannot_move_is_refused(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *bytes;
        gsize size;
    } cases[] = {
        {"\x06", 1},                         /* invalid */
        {"\xe8\x00\x00", 3},                 /* cut off */
        {"\xff\xd4", 2},                     /* call *%rsp */
        {"\xff\x54\x24\xf8", 4},             /* call *-8(%rsp) */
        {"\xff\x18", 2},                     /* a far call */
        {"\x67\x8b\x05\x00\x00\x00\x00", 7}, /* relative to eip */
    };
    guint8 out[CUA_RELOCATED_MAX];
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(
            cua_relocate_one((const guint8 *)cases[i].bytes, cases[i].size, 0x1000, 0x2000, out),
            0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_near_copy_does_the_same),
        cmocka_unit_test(a_copy_at_the_edge_of_reach_does_the_same),
        cmocka_unit_test(a_copy_out_of_reach_does_the_same_or_is_refused),
        cmocka_unit_test(what_cannot_move_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
