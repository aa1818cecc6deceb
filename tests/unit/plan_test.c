/* What the planner decides for particular shapes of code. */
#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "tests/unit/plan_bench.h"

#define PACKED(name, body)                                                                         \
    ".globl " name "\n.type " name ", @function\n" name ": .L" name ": .cfi_startproc\n" body      \
    "\n.cfi_endproc\n.size " name ", . - " name "\n"
#define FUNCTION(name, body) ".p2align 4\n" PACKED(name, body)
/* Calls, among which no island can be made. */
#define WALL(name) PACKED(name, ".rept 60; call .L" name "; .endr; ret")
#define LONG_WORK ".rept 30; add $0x12345, %rcx; .endr\n"

// clang-format off
static const char shapes[] = ".text\n"
    FUNCTION("plain", "mov $1, %eax; ret")
    FUNCTION("tiny", "ret")
    FUNCTION("main.coldStart", "mov $1, %eax; ret")
    FUNCTION("plain.cold.1", "mov $1, %eax; ret")
    FUNCTION("calls_early", "sub $8, %rsp; call .Lplain; pop %rcx; ret")
    FUNCTION("blocks_early", "xor %eax, %eax; syscall; ret")
    FUNCTION("two_doors", "xor %edi, %edi; .globl door; door: mov %edi, %eax; ret")
    FUNCTION("small_loop", "1: dec %edi; jg 1b; ret")
    FUNCTION("long_loop", "1: " LONG_WORK "dec %edi; jg 1b; ret")
    FUNCTION("loop_with_call", "1: mov $0, %eax; call .Lplain; dec %edi; jg 1b; ret")
    FUNCTION("recurses", "push %rbx; dec %edi; jle 1f; pop %rbx; jmp .Lrecurses; 1: pop %rbx; ret")
    FUNCTION("reads", "sub $24, %rsp; mov 24(%rsp), %rax; add $24, %rsp; ret")
    FUNCTION("reads_by_frame", "push %rbp; mov %rsp, %rbp; and $-32, %rsp; mov 8(%rbp), %rax; leave; ret")
    FUNCTION("reads_late", "push %rbx; test %edi, %edi; jnz 1f; pop %rbx; ret; 1: mov 8(%rsp), %rax; pop %rbx; ret")
    FUNCTION("pops", "pop %rax; jmp *%rax")
    FUNCTION("hands_on", "inc %edi; jmp .Lreads")
    FUNCTION("hands_on_by_plt", "inc %edi; jmp hands_on@PLT")
    FUNCTION("looks_up", "inc %edi; jmp *dlsym@GOTPCREL(%rip)")
    FUNCTION("calls_reader", "push %rax; call .Lreads; pop %rcx; ret")
    FUNCTION("fences", "lock orq $0, (%rsp); ret")
    FUNCTION("reads_argument", "push %rbx; mov 16(%rsp), %rax; pop %rbx; ret")
    FUNCTION("dispatches", "mov (%rdi), %rax; jmp *8(%rax)")
    FUNCTION("retpoline", "call 2f; 1: pause; jmp 1b; 2: mov %rdi, (%rsp); ret")
    FUNCTION("in_a_frame", ".cfi_def_cfa_offset 32; add $24, %rsp; ret")
    FUNCTION("trampoline", ".cfi_signal_frame; mov $15, %eax; syscall")
    FUNCTION("table_loop", "1: lea 3f(%rip), %r8; movslq (%r8,%rdi,4), %rax; dec %edi; add %r8, %rax; jmp *%rax; 2: ret\n"
             ".pushsection .rodata; 3: .long 2b - 3b, 1b - 3b; .popsection")
    ".globl constants\n.type constants, @function\nconstants: .long 1, 2, 3, 4\n.size constants, 16\n"
    WALL("wall1") PACKED("walled_in", "ret") WALL("wall2")
    PACKED("walled_loop", "1: call .Lplain; dec %edi; jg 1b; ret") WALL("wall3")
    PACKED("short_neighbour", "xor %eax, %eax; ret")
    PACKED("roomy", LONG_WORK "mov $7, %eax; ret")
    FUNCTION("before_last", "mov $1, %eax; ret")
    FUNCTION("last", "ret");

static const char importer[] = ".text\n"
    FUNCTION("by_plt", "push %rax; call labs@PLT; pop %rcx; ret")
    FUNCTION("by_slot", "push %rax; call *llabs@GOTPCREL(%rip); pop %rcx; ret")
    FUNCTION("by_jump", "jmp *llabs@GOTPCREL(%rip)")
    FUNCTION("by_register", "push %rbx; mov llabs@GOTPCREL(%rip), %rbx; call *%rbx; mov %rax, %rdi; call *%rbx; pop %rbx; ret")
    FUNCTION("address", "mov llabs@GOTPCREL(%rip), %rax; ret");
// clang-format on

// clang-format off
static const char self_caller[] = ".text\n"
    FUNCTION("own", "lea 1(%rdi), %rax; ret")
    FUNCTION("own_by_slot", "lea 1(%rdi), %rax; ret")
    FUNCTION("labs", "ud2") /* libc's comes first */
    FUNCTION("caller", "push %rax; call labs@PLT; mov %rax, %rdi; call .Lown; mov %rax, %rdi; call own@PLT\n"
             "mov %rax, %rdi; call *own_by_slot@GOTPCREL(%rip); mov %rax, %rdi; pop %rax; jmp own@PLT");
// clang-format on

static const char *const layouts[] = {
    "", "-Wl,-z,now", "-Wl,-z,ibtplt", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold"};

typedef long (*Function)(long);

static long call(const PlanBench *bench, const char *name, long argument)
{
    return ((Function)dlsym(bench->handle, name))(argument);
}

static CuaPlan *plan_one(CuaElf *elf, const char *name, CuaPlanStyle style)
{
    g_autoptr(CuaPlanner) planner = cua_planner_new(elf);
    CuaPlanTarget target = plan_bench_target(elf, name);
    return plan_bench_plan(planner, &target, 1, (CuaPlanOptions){.style = style});
}

static CuaPlanProbe probe_of(CuaElf *elf, const char *name)
{
    g_autoptr(CuaPlan) plan = plan_one(elf, name, CUA_PLAN_JUMPS);
    return *cua_plan_probes(plan);
}

static void each_shape_gets_the_cheapest_safe_patch(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *name;
        CuaWay way;
        const char *reason;
    } cases[] = {
        {"plain", CUA_WAY_JUMP, NULL},
        {"tiny", CUA_WAY_JUMP, NULL},
        {"calls_early", CUA_WAY_SHORT_JUMP, NULL},
        {"blocks_early", CUA_WAY_SHORT_JUMP, NULL},
        {"two_doors", CUA_WAY_SHORT_JUMP, NULL},
        {"small_loop", CUA_WAY_JUMP, NULL},
        {"long_loop", CUA_WAY_JUMP, NULL},
        {"loop_with_call", CUA_WAY_JUMP, NULL},
        {"short_neighbour", CUA_WAY_SHORT_JUMP, NULL},
        {"last", CUA_WAY_SHORT_JUMP, NULL},
        {"walled_loop", CUA_WAY_JUMP, "a loop leads back to its first instruction"},
        {"walled_in", CUA_WAY_TRAP, "too short for a jump"},
        {"main.coldStart", CUA_WAY_JUMP, NULL},
        {"plain.cold.1", CUA_WAY_UNPROBED, "not entered by an ordinary call"},
        {"in_a_frame", CUA_WAY_UNPROBED, "not entered by an ordinary call"},
        {"trampoline", CUA_WAY_UNPROBED, "not entered by an ordinary call"},
        {"table_loop", CUA_WAY_UNPROBED, "a jump table loops to its first instruction"},
        {"constants", CUA_WAY_UNPROBED, "data, not code"},
        {"room", CUA_WAY_UNPROBED, "not in executable code"},
    };
    g_autoptr(PlanBench) bench = plan_bench_new(shapes, "");
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        CuaPlanProbe probe = probe_of(bench->elf, cases[i].name);
        if (probe.way != cases[i].way || g_strcmp0(probe.reason, cases[i].reason) != 0)
            fail_msg("%s: way %d, %s", cases[i].name, probe.way, probe.reason);
        assert_int_equal(probe.needs_trap, strcmp(cases[i].name, "walled_loop") == 0);
    }
}

static void a_loop_is_no_call_but_a_recursive_tail_call_is(void **state G_GNUC_UNUSED)
{
    static const char *const names[] = {"small_loop", "long_loop", "loop_with_call", "walled_loop",
                                        "recurses"};
    for (CuaPlanStyle style = CUA_PLAN_JUMPS; style <= CUA_PLAN_TRAPS; style++) {
        g_autoptr(PlanBench) bench = plan_bench_new(shapes, "");
        CuaPlanTarget targets[G_N_ELEMENTS(names)];
        for (gsize i = 0; i < G_N_ELEMENTS(names); i++)
            targets[i] = plan_bench_target(bench->elf, names[i]);
        g_autoptr(CuaPlan) plan = plan_bench_plan(bench->planner, targets, G_N_ELEMENTS(names),
                                                  (CuaPlanOptions){.style = style});
        const guint64 *calls = plan_bench_install(bench, plan, G_N_ELEMENTS(names));
        for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
            call(bench, names[i], 10);
            assert_int_equal(calls[i], strcmp(names[i], "recurses") == 0 ? 10 : 1);
        }
    }
}

static void expect_reads_return(CuaElf *elf, const char *names, gboolean expected)
{
    g_auto(GStrv) list = g_strsplit(names, " ", 0);
    for (char **name = list; *name; name++)
        if (probe_of(elf, *name).reads_return != expected)
            fail_msg("%s: reads_return is not %d", *name, expected);
}

static void readers_of_the_return_address_are_found(void **state G_GNUC_UNUSED)
{
    g_autoptr(PlanBench) bench = plan_bench_new(shapes, "");
    expect_reads_return(
        bench->elf, "reads reads_by_frame reads_late pops hands_on hands_on_by_plt looks_up @dlsym",
        TRUE);
    expect_reads_return(bench->elf,
                        "plain calls_reader fences reads_argument dispatches retpoline recurses",
                        FALSE);
}

static void check_imports(const char *flags, CuaPlanStyle style)
{
    g_autoptr(PlanBench) bench = plan_bench_new(importer, flags);
    CuaPlanTarget targets[] = {
        plan_bench_target(bench->elf, "@labs"),       plan_bench_target(bench->elf, "@llabs"),
        plan_bench_target(bench->elf, "by_jump"),     plan_bench_target(bench->elf, "by_slot"),
        plan_bench_target(bench->elf, "by_register"),
    };
    g_autoptr(CuaPlan) plan = plan_bench_plan(bench->planner, targets, G_N_ELEMENTS(targets),
                                              (CuaPlanOptions){.style = style});
    const guint64 *calls = plan_bench_install(bench, plan, G_N_ELEMENTS(targets));
    for (long i = 1; i <= 3; i++) {
        assert_int_equal(call(bench, "by_plt", -i), i);
        assert_int_equal(call(bench, "by_slot", -i), i);
        assert_int_equal(call(bench, "by_jump", -i), i);
        assert_int_equal(call(bench, "by_register", -i), i);
    }
    assert_int_equal(call(bench, "address", 0), (long)dlsym(RTLD_DEFAULT, "llabs"));
    assert_memory_equal(calls, ((guint64[]){3, 12, 3, 3, 3}), 5 * sizeof *calls);
}

static void imports_count_in_every_layout_and_under_entry_probes(void **state G_GNUC_UNUSED)
{
    for (gsize i = 0; i < G_N_ELEMENTS(layouts); i++)
        check_imports(layouts[i], CUA_PLAN_JUMPS);
    check_imports("", CUA_PLAN_TRAPS);
}

static void check_bypass(const char *flags, CuaPlanStyle style)
{
    g_autoptr(PlanBench) bench = plan_bench_new(self_caller, flags);
    CuaPlanTarget targets[] = {
        plan_bench_target(bench->elf, "own"),
        plan_bench_target(bench->elf, "own_by_slot"),
        plan_bench_target(bench->elf, "labs"),
    };
    CuaPlanOptions options = {.style = style, .bypassed = (gboolean[]){TRUE, TRUE, TRUE}};
    g_autoptr(CuaPlan) plan =
        plan_bench_plan(bench->planner, targets, G_N_ELEMENTS(targets), options);
    const guint64 *calls = plan_bench_install(bench, plan, G_N_ELEMENTS(targets));
    /* The call that binds a lazy slot still comes to the gate. */
    assert_int_equal(call(bench, "caller", -1), 5);
    guint64 before = calls[0];
    assert_int_equal(call(bench, "caller", -2), 6);
    assert_int_equal(call(bench, "own", 2), 3);
    assert_memory_equal(calls, ((guint64[]){before + 1, 0, 0}), 3 * sizeof *calls);
}

static void own_calls_bypass_the_gate_but_not_an_interposer(void **state G_GNUC_UNUSED)
{
    for (gsize i = 0; i < G_N_ELEMENTS(layouts); i++)
        check_bypass(layouts[i], CUA_PLAN_JUMPS);
    check_bypass("", CUA_PLAN_TRAPS);
}

static void text_relocations_are_left_alone(void **state G_GNUC_UNUSED)
{
    g_autoptr(PlanBench) bench = plan_bench_new(
        ".text\n" FUNCTION("absolute", "movabs $absolute, %rax; ret"), "-Wl,-z,notext");
    assert_int_equal(probe_of(bench->elf, "absolute").way, CUA_WAY_UNPROBED);
}

static void an_exported_label_is_respected_without_section_headers(void **state G_GNUC_UNUSED)
{
    g_autoptr(PlanBench) bench = plan_bench_new(shapes, "");
    size_t size;
    const char *image = elf_rawfile(cua_elf_handle(bench->elf), &size);
    Elf64_Ehdr *header = g_memdup2(image, size);
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    g_autoptr(GBytes) bytes = g_bytes_new_take(header, size);
    g_autoptr(CuaElf) elf = cua_elf_open_bytes(bytes, "libbare.so", NULL);
    assert_int_equal(probe_of(elf, "plain").way, CUA_WAY_JUMP);
    assert_int_equal(probe_of(elf, "two_doors").way, CUA_WAY_SHORT_JUMP);
}

static CuaElf *open_module_at(const void *address)
{
    Dl_info info;
    assert_true(dladdr(address, &info));
    return cua_elf_open(info.dli_fname, NULL, NULL);
}

static void glibc_is_planned_as_the_recorders_need(void **state G_GNUC_UNUSED)
{
    g_autoptr(CuaElf) loader = open_module_at(GSIZE_TO_POINTER(_r_debug.r_brk));
    assert_int_equal(probe_of(loader, "_dl_debug_state").way, CUA_WAY_JUMP);

    g_autoptr(CuaElf) libc = open_module_at(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"));
    expect_reads_return(libc, "dlopen dlsym dl_iterate_phdr mcount", TRUE);
    expect_reads_return(libc, "malloc setjmp _setjmp vfork fork getcontext swapcontext", FALSE);

    /* The guest replaces the system call that follows the first instruction. */
    g_autoptr(CuaPlan) plan = plan_one(libc, "execve", CUA_PLAN_JUMPS);
    g_autofree guint8 *area = g_malloc(cua_plan_area_size(plan));
    g_autoptr(GArray) patches = cua_plan_link(plan, 0, 0x10000000, area);
    assert_int_equal(patches->len, 1);
    assert_memory_equal(g_array_index(patches, CuaPatch, 0).before, "\xb8\x3b\0\0\0", 5);
    assert_null(memmem(area, cua_plan_area_size(plan), "\x0f\x05", 2));
}

static GBytes *area_for(CuaElf *elf, const char *name, gboolean is_well_known)
{
    g_autoptr(CuaPlanner) planner = cua_planner_new(elf);
    CuaPlanTarget target = plan_bench_target(elf, name);
    g_autoptr(CuaPlan) plan =
        plan_bench_plan(planner, &target, 1, (CuaPlanOptions){.are_well_known = is_well_known});
    guint8 *area = g_malloc(cua_plan_area_size(plan));
    g_array_unref(cua_plan_link(plan, 0, 0x10000000, area));
    return g_bytes_new_take(area, cua_plan_area_size(plan));
}

static void a_quick_look_at_well_known_functions_gives_the_same_plan(void **state G_GNUC_UNUSED)
{
    g_autoptr(CuaElf) loader = open_module_at(GSIZE_TO_POINTER(_r_debug.r_brk));
    g_autoptr(CuaElf) libc = open_module_at(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"));
    static const char *const names[] = {"_dl_debug_state", "longjmp", "__longjmp_chk"};
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GBytes) quick = area_for(i ? libc : loader, names[i], TRUE);
        g_autoptr(GBytes) thorough = area_for(i ? libc : loader, names[i], FALSE);
        assert_true(g_bytes_equal(quick, thorough));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_shape_gets_the_cheapest_safe_patch),
        cmocka_unit_test(a_loop_is_no_call_but_a_recursive_tail_call_is),
        cmocka_unit_test(readers_of_the_return_address_are_found),
        cmocka_unit_test(imports_count_in_every_layout_and_under_entry_probes),
        cmocka_unit_test(own_calls_bypass_the_gate_but_not_an_interposer),
        cmocka_unit_test(text_relocations_are_left_alone),
        cmocka_unit_test(an_exported_label_is_respected_without_section_headers),
        cmocka_unit_test(glibc_is_planned_as_the_recorders_need),
        cmocka_unit_test(a_quick_look_at_well_known_functions_gives_the_same_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
