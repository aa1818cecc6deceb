#include "tests/unit/plan_bench.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Room within the library's own bss, so that areas and counters are in reach. */
enum { ROOM_SIZE = 1 << 22, AREA_ALIGNMENT = 64 };

/* pushfq; incq counter(%rip); popfq */
static const guint8 gate[] = {0x9c, 0x48, 0xff, 0x05, 0, 0, 0, 0, 0x9d};
enum { GATE_FIELD = 4, GATE_FIELD_END = 8 };

static GHashTable *resumes; /* the address behind each trap → where to go on */
static guint8 *free_room;

static void on_trap(int signal G_GNUC_UNUSED, siginfo_t *info G_GNUC_UNUSED, void *context)
{
    greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    *pc = (greg_t)g_hash_table_lookup(resumes, GSIZE_TO_POINTER(*pc));
}

static void build(const char *assembly, const char *flags, const char *source, const char *library)
{
    g_autofree char *text = g_strdup_printf("%s\n.bss\n.globl room\n.p2align 12\nroom: .skip %d\n"
                                            ".section .note.GNU-stack, \"\", @progbits\n",
                                            assembly, ROOM_SIZE);
    g_autofree char *quoted_source = g_shell_quote(source);
    g_autofree char *quoted_library = g_shell_quote(library);
    g_autofree char *command =
        g_strdup_printf("cc -shared %s -o %s %s", flags, quoted_library, quoted_source);
    int status;
    g_assert_true(g_file_set_contents(source, text, -1, NULL));
    g_assert_true(g_spawn_command_line_sync(command, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
}

PlanBench *plan_bench_new(const char *assembly, const char *flags)
{
    g_autofree char *folder = g_dir_make_tmp("cua-plan-XXXXXX", NULL);
    g_autofree char *source = g_build_filename(folder, "bench.s", NULL);
    g_autofree char *library = g_build_filename(folder, "libbench.so", NULL);
    build(assembly, flags, source, library);

    PlanBench *bench = g_new0(PlanBench, 1);
    bench->elf = cua_elf_open(library, NULL, NULL);
    bench->handle = dlopen(library, RTLD_LAZY);
    g_assert_true(bench->elf && bench->handle);
    bench->planner = cua_planner_new(bench->elf);
    struct link_map *map;
    dlinfo(bench->handle, RTLD_DI_LINKMAP, (void *)&map);
    bench->bias = map->l_addr;
    g_unlink(source);
    g_unlink(library);
    g_rmdir(folder);
    return bench;
}

void plan_bench_free(PlanBench *bench)
{
    dlclose(bench->handle);
    cua_planner_free(bench->planner);
    cua_elf_free(bench->elf);
    g_free(bench);
    g_clear_pointer(&resumes, g_hash_table_unref);
}

CuaPlanTarget plan_bench_target(CuaElf *elf, const char *name)
{
    gsize count;
    const CuaImport *imports = cua_elf_imports(elf, &count);
    for (gsize i = 0; name[0] == '@' && i < count; i++)
        if (strcmp(imports[i].name, name + 1) == 0)
            return (CuaPlanTarget){.import = &imports[i]};

    const CuaSymbol *symbol = cua_elf_find(elf, name);
    if (!symbol)
        g_error("%s has no %s", cua_elf_path(elf), name);
    return (CuaPlanTarget){symbol->address, symbol->size, NULL};
}

CuaPlan *plan_bench_plan(CuaPlanner *planner, const CuaPlanTarget *targets, gsize count,
                         CuaPlanOptions options)
{
    options.header_size = count * sizeof(guint64);
    options.gate_size = sizeof gate;
    return cua_plan_new(planner, targets, count, &options);
}

static void prepare(PlanBench *bench)
{
    resumes = g_hash_table_new(NULL, NULL);
    free_room = dlsym(bench->handle, "room");
    g_assert_cmpint(mprotect(free_room, ROOM_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC), ==, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
}

static void write_patches(const PlanBench *bench, const GArray *patches)
{
    int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    for (guint i = 0; i < patches->len; i++) {
        const CuaPatch *patch = &g_array_index(patches, CuaPatch, i);
        guint64 address = bench->bias + patch->address;
        g_assert_cmpmem(GSIZE_TO_POINTER(address), patch->size, patch->before, patch->size);
        g_assert_cmpint(pwrite(memory, patch->after, patch->size, (off_t)address), ==, patch->size);
    }
    close(memory);
}

const guint64 *plan_bench_install(PlanBench *bench, const CuaPlan *plan, gsize count)
{
    if (!resumes)
        prepare(bench);
    guint8 *area = free_room;
    free_room += (cua_plan_area_size(plan) / AREA_ALIGNMENT + 1) * AREA_ALIGNMENT;
    g_autoptr(GArray) patches = cua_plan_link(plan, bench->bias, (guint64)area, area);

    guint64 *counters = memset(area, 0, count * sizeof(guint64));
    const CuaPlanProbe *probes = cua_plan_probes(plan);
    for (gsize i = 0; i < count; i++) {
        if (probes[i].way == CUA_WAY_UNPROBED)
            continue;
        guint8 *code = memcpy(area + probes[i].gate, gate, sizeof gate);
        gint32 distance = (gint32)((guint8 *)&counters[i] - (code + GATE_FIELD_END));
        memcpy(code + GATE_FIELD, &distance, sizeof distance);
    }

    gsize trap_count;
    const CuaTrap *traps = cua_plan_traps(plan, &trap_count);
    for (gsize i = 0; i < trap_count; i++)
        g_hash_table_insert(resumes, GSIZE_TO_POINTER(bench->bias + traps[i].address + 1),
                            area + traps[i].resume);
    write_patches(bench, patches);
    return counters;
}
