/* Plans and runs random libraries of tangled functions. With probes, each must compute what a twin
 * does that counts its own calls, and the gates must count the same. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "tests/unit/plan_bench.h"

/* Control passes only to a later function of the same family, and each loop counts edi down, so
 * everything ends. */
enum { FUNCTIONS = 600, FAMILY = 6, STEPS_MAX = 9, INPUTS = 6, SEEDS = 5 };

typedef enum {
    COUNTS_CALLS = 1,
    IGNORES_FLAGS = 2, /* of its caller, as the ABI has it */
} Traits;

typedef struct {
    GRand *random;
    GString *text;
    Traits traits;
    guint steps[FUNCTIONS];
    guint function;
    guint step;
} Author;

#define SAY(author, ...) g_string_append_printf((author)->text, __VA_ARGS__)

static guint below(Author *author, guint limit)
{
    return g_rand_int_range(author->random, 0, (gint32)limit);
}

/* A later function of the family, or 0. */
static guint any_callee(Author *author)
{
    guint later = FAMILY - 1 - author->function % FAMILY;
    return later ? author->function + 1 + below(author, later) : 0;
}

static guint any_later_step(Author *author)
{
    return author->step + 1 + below(author, author->steps[author->function] - author->step);
}

static void say_work(Author *author)
{
    static const char *const lines[] = {
        "cltq",
        "stc",
        "inc %eax",
        "adc %esi, %eax",
        "rol $7, %rax",
        "lea 1(%rax,%rsi,2), %rax",
        "xchg %eax, %ecx",
        "add state(%rip), %rax",
        "ror %esi",
        "xorl $0x1234567, state(%rip)",
        "nop",
        "movabs $0xe8e9eb740f84, %rdx; add %rdx, %rax",
    };
    SAY(author, "%s\n", lines[below(author, G_N_ELEMENTS(lines))]);
}

static void say_transfer(Author *author, guint callee)
{
    switch (below(author, 6)) {
    case 0:
        SAY(author, "call .Lentry%u\n", callee);
        break;
    case 1:
        SAY(author, "call f%u@PLT\n", callee);
        break;
    case 2:
        SAY(author, "call *f%u@GOTPCREL(%%rip)\n", callee);
        break;
    case 3:
        SAY(author, "jc .Lentry%u\n", callee);
        break;
    case 4:
        SAY(author, "jmp *f%u@GOTPCREL(%%rip)\n", callee);
        break;
    default:
        if (author->steps[callee])
            SAY(author, "js .L%u_%u\n", callee, 1 + below(author, author->steps[callee]));
    }
}

static void say_switch(Author *author)
{
    guint f = author->function;
    SAY(author, "dec %%edi; jle .L%u_%u\n", f, author->step + 1);
    SAY(author, "lea 1f(%%rip), %%r8; mov %%edi, %%edx; and $1, %%edx\n"
                "movslq (%%r8,%%rdx,4), %%rdx; add %%r8, %%rdx; cmp %%esi, %%eax; jmp *%%rdx\n");
    SAY(author,
        ".pushsection .rodata\n.p2align 2\n1: .long .L%u_%u - 1b, .L%u_%u - 1b\n.popsection\n", f,
        below(author, author->step + 1), f, author->step + 1);
}

static void say_step(Author *author)
{
    guint f = author->function, callee = any_callee(author);
    guint earlier = below(author, MIN(author->step + 1, 3));
    switch (below(author, 20)) {
    case 0:
    case 1:
    case 2:
        SAY(author, "dec %%edi; jg .L%u_%u\n", f, earlier);
        break;
    case 3:
        SAY(author, "jnc .L%u_%u\n", f, any_later_step(author));
        break;
    case 4:
        SAY(author, "jrcxz 1f; inc %%eax; 1:\n");
        break;
    case 5:
        SAY(author, "jnz 1f; ret; 1:\n");
        break;
    case 6:
        SAY(author, ".rept %u; add $0x12345, %%rax; .endr\n", below(author, 30));
        break;
    case 7:
        SAY(author, "dec %%edi; jg 1f\n.pushsection .text.unlikely\n");
        SAY(author, ".type f%u.cold.%u, @function\nf%u.cold.%u:\n", f, author->step, f,
            author->step);
        SAY(author, "1: .cfi_startproc; neg %%rax; jmp .L%u_%u; .cfi_endproc\n.popsection\n", f,
            earlier);
        break;
    case 8:
        say_switch(author);
        break;
    case 9:
    case 10:
    case 11:
        if (callee)
            say_transfer(author, callee);
        break;
    default:
        say_work(author);
    }
}

static void say_function(Author *author, gboolean is_packed)
{
    guint f = author->function;
    if (!is_packed)
        SAY(author, ".p2align 4\n");
    SAY(author, ".globl f%u\n.type f%u, @function\nf%u: .Lentry%u: .cfi_startproc\n", f, f, f, f);
    if (!below(author, 5))
        SAY(author, "endbr64\n");
    if (author->traits & IGNORES_FLAGS)
        SAY(author, "test %%esi, %%esi\n");
    if (author->traits & COUNTS_CALLS)
        SAY(author, "pushfq; incq .Lcalls+%u(%%rip); popfq\n", 8 * f);
    for (author->step = 0; author->step < author->steps[f]; author->step++) {
        SAY(author, ".L%u_%u:\n", f, author->step);
        say_step(author);
        /* No step is empty, so that only label 0 names the first instruction. */
        if (author->step == 0)
            SAY(author, "cmc\n");
    }
    SAY(author, ".L%u_%u:\n", f, author->step);
    guint callee = any_callee(author);
    if (callee && !below(author, 4))
        SAY(author, "jmp .Lentry%u\n", callee);
    else
        SAY(author, "ret\n");
    SAY(author, ".cfi_endproc\n.size f%u, . - f%u\n", f, f);
}

static char *write_library(guint32 seed, Traits traits)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Author author = {.random = random, .text = g_string_new(NULL), .traits = traits};
    SAY(&author, ".data\nstate: .quad 1\n.globl calls\ncalls: .Lcalls: .skip %d\n", 8 * FUNCTIONS);
    SAY(&author, ".section .text.unlikely, \"ax\"\n.text\n.globl run\n.type run, @function\n"
                 "run: mov %%rdx, %%r9; mov %%rsi, %%rax; mov %%edi, %%ecx; xor %%edx, %%edx\n"
                 "cmp $2, %%edi; call *%%r9\n"
                 "adc %%rcx, %%rax; add %%rsi, %%rax; add %%rdi, %%rax; add state(%%rip), %%rax\n"
                 "ret\n");
    for (guint f = 0; f < FUNCTIONS; f++)
        author.steps[f] = below(&author, STEPS_MAX);
    for (author.function = 0; author.function < FUNCTIONS; author.function++)
        say_function(&author, author.function >= FUNCTIONS / 2);
    return g_string_free(author.text, FALSE);
}

typedef struct {
    guint64 results[FUNCTIONS][INPUTS];
    guint64 calls[FUNCTIONS];
} Outcome;

static void run_all(const PlanBench *bench, Outcome *outcome)
{
    guint64 (*run)(guint64, guint64, void *) = dlsym(bench->handle, "run");
    for (guint f = 0; f < FUNCTIONS; f++) {
        g_autofree char *name = g_strdup_printf("f%u", f);
        for (guint input = 0; input < INPUTS; input++)
            outcome->results[f][input] =
                run(input, input * 0x9e3779b97f4a7c15, dlsym(bench->handle, name));
    }
}

static void run_twin(guint32 seed, Traits traits, Outcome *outcome)
{
    g_autofree char *assembly = write_library(seed, traits | COUNTS_CALLS);
    g_autoptr(PlanBench) twin = plan_bench_new(assembly, "");
    run_all(twin, outcome);
    const guint64 *calls = dlsym(twin->handle, "calls");
    for (guint f = 0; f < FUNCTIONS; f++)
        outcome->calls[f] = calls[f];
}

/* Every `stride`th function from `first` on; the first such list also has all imports. */
static GArray *list_targets(CuaElf *elf, guint first, guint stride)
{
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(CuaPlanTarget));
    for (guint f = first; f < FUNCTIONS; f += stride) {
        g_autofree char *name = g_strdup_printf("f%u", f);
        CuaPlanTarget target = plan_bench_target(elf, name);
        g_array_append_val(targets, target);
    }
    gsize count;
    const CuaImport *imports = cua_elf_imports(elf, &count);
    for (gsize i = 0; first == 0 && i < count; i++)
        g_array_append_vals(targets, &(CuaPlanTarget){.import = &imports[i]}, 1);
    return targets;
}

static void check_library(guint32 seed, const char *flags, CuaPlanStyle style, guint plan_count)
{
    g_autofree Outcome *expected = g_new(Outcome, 1), *actual = g_new(Outcome, 1);
    run_twin(seed, 0, expected);

    g_autofree char *assembly = write_library(seed, 0);
    g_autoptr(PlanBench) bench = plan_bench_new(assembly, flags);
    CuaPlan *plans[2] = {NULL};
    const guint64 *counters[2];
    for (guint i = 0; i < plan_count; i++) {
        g_autoptr(GArray) targets = list_targets(bench->elf, i, plan_count);
        CuaPlanOptions options = {
            .style = style, .beside = (const CuaPlan *const *)plans, .beside_count = i};
        plans[i] = plan_bench_plan(bench->planner, (const CuaPlanTarget *)targets->data,
                                   targets->len, options);
        counters[i] = plan_bench_install(bench, plans[i], targets->len);
    }
    run_all(bench, actual);
    assert_memory_equal(actual->results, expected->results, sizeof actual->results);

    guint probed = 0;
    for (guint f = 0; f < FUNCTIONS; f++) {
        if (cua_plan_probes(plans[f % plan_count])[f / plan_count].way == CUA_WAY_UNPROBED)
            continue;
        probed++;
        if (counters[f % plan_count][f / plan_count] != expected->calls[f])
            fail_msg("seed %u: f%u was miscounted", seed, f);
    }
    assert_in_range(probed, FUNCTIONS * 8 / 10, FUNCTIONS);
    for (guint i = 0; i < plan_count; i++)
        cua_plan_free(plans[i]);
}

static void jumps_change_nothing_and_count_exactly(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < SEEDS; seed++)
        check_library(seed, "", CUA_PLAN_JUMPS, 1);
}

static void so_do_jumps_in_a_stripped_library(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1000; seed < 1000 + SEEDS; seed++)
        check_library(seed, "-s", CUA_PLAN_JUMPS, 1);
}

static void so_do_traps(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 2000; seed < 2000 + SEEDS; seed++)
        check_library(seed, "", CUA_PLAN_TRAPS, 1);
}

static void so_do_two_plans_side_by_side(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 3000; seed < 3000 + SEEDS; seed++)
        check_library(seed, "", CUA_PLAN_JUMPS, 2);
}

static void bypasses_change_no_result(void **state G_GNUC_UNUSED)
{
    gboolean bypassed[FUNCTIONS];
    for (guint f = 0; f < FUNCTIONS; f++)
        bypassed[f] = f % 4 != 0;
    g_autofree Outcome *expected = g_new(Outcome, 1), *actual = g_new(Outcome, 1);
    for (guint32 seed = 4000; seed < 4000 + SEEDS; seed++) {
        run_twin(seed, IGNORES_FLAGS, expected);
        g_autofree char *assembly = write_library(seed, IGNORES_FLAGS);
        g_autoptr(PlanBench) bench = plan_bench_new(assembly, "");
        g_autoptr(GArray) targets = list_targets(bench->elf, 0, 1);
        CuaPlanOptions options = {.style = seed % 2, .bypassed = bypassed};
        g_autoptr(CuaPlan) plan = plan_bench_plan(
            bench->planner, (const CuaPlanTarget *)targets->data, FUNCTIONS, options);
        const guint64 *calls = plan_bench_install(bench, plan, FUNCTIONS);
        run_all(bench, actual);
        assert_memory_equal(actual->results, expected->results, sizeof actual->results);
        for (guint f = 0; f < FUNCTIONS; f++)
            if (cua_plan_probes(plan)[f].way != CUA_WAY_UNPROBED)
                assert_in_range(calls[f], bypassed[f] ? INPUTS : expected->calls[f],
                                expected->calls[f]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jumps_change_nothing_and_count_exactly),
        cmocka_unit_test(so_do_jumps_in_a_stripped_library),
        cmocka_unit_test(so_do_traps),
        cmocka_unit_test(so_do_two_plans_side_by_side),
        cmocka_unit_test(bypasses_change_no_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
