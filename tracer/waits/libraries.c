/* The libraries that a guest has told of: their LOAD records, and which one holds an address.
 *
 * The list outlives the process's maps, which are gone before a short process's stacks are read. */
#include "tracer/waits/state.h"

#include <gelf.h>
#include <string.h>

#include "filters/demangle.h"

/* What mapping and relocating costs, roughly. At start-up only the ratios matter. */
enum { FILE_COST_NS = 50000, SYMBOLIC_COST_NS = 200, RELATIVE_COST_NS = 15 };

typedef struct {
    guint64 bias;
    guint64 cost_ns;
    gboolean opened;
    CuaFile *file;
    gboolean is_program;
    char path[];
} Library;

static gpointer acquire_library(gconstpointer library, G_GNUC_UNUSED gpointer data)
{
    return g_rc_box_acquire((gpointer)library);
}

static void note_runtime(CuaProcessState *owner, const char *path)
{
    if (strstr(path, "/libpython"))
        owner->runtime = CUA_RUNTIME_PYTHON;
    else if (strstr(path, "/libjvm.so") || strstr(path, "/libnode.so"))
        owner->runtime = CUA_RUNTIME_MANAGED;
}

void cua_libraries_add(CuaProcessState *owner, const CuaLibraryMessage *message, const char *name)
{
    if (!owner->libraries) {
        owner->libraries = g_ptr_array_new_with_free_func(g_rc_box_release);
    } else if (owner->shares_libraries) {
        g_autoptr(GPtrArray) shared = owner->libraries;
        owner->libraries = g_ptr_array_copy(shared, acquire_library, NULL);
    }
    owner->shares_libraries = FALSE;

    const char *given = *name ? name : owner->process->program ?: "";
    gboolean is_relative = *given != '/' && strchr(given, '/') && owner->cwd && *owner->cwd == '/';
    g_autofree char *absolute = is_relative ? g_canonicalize_filename(given, owner->cwd) : NULL;
    const char *path = absolute ?: given;
    gsize size = strlen(path) + 1;
    Library *library = g_rc_box_alloc0(sizeof *library + size);
    memcpy(library->path, path, size);
    library->bias = message->bias;
    library->is_program = !*name;
    library->cost_ns = FILE_COST_NS + (guint64)message->symbolic_relocations * SYMBOLIC_COST_NS +
                       (guint64)message->relative_relocations * RELATIVE_COST_NS;
    /* The kernel maps its vDSO for free. */
    if (!strchr(path, '/') && *name)
        library->cost_ns = 0;
    note_runtime(owner, path);

    /* One at the same address has been closed; a program that reloads plug-ins must not grow us. */
    for (guint i = owner->mapped_libraries; i--;) {
        if (((Library *)owner->libraries->pdata[i])->bias == library->bias) {
            g_ptr_array_remove_index(owner->libraries, i);
            owner->mapped_libraries--;
        }
    }
    g_ptr_array_add(owner->libraries, library);
}

static CuaFile *file_of(CuaProcessState *owner, Library *library)
{
    CuaCatalog *catalog = owner->waits->session->catalog;
    if (library->opened || !library->cost_ns)
        return library->file;
    library->opened = TRUE;
    library->file = cua_catalog_file_named(catalog, owner->process->pid, library->path);
    /* A script's interpreter comes first in its arguments. */
    if (!library->file && library->is_program && owner->first_argument)
        library->file = cua_catalog_file_named(catalog, owner->process->pid, owner->first_argument);
    return library->file;
}

static gboolean holds(CuaFile *file, guint64 address)
{
    gsize count;
    const Elf64_Phdr *segments = cua_elf_segments(file->elf, &count);
    for (gsize i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_memsz)
            return TRUE;
    return FALSE;
}

CuaFile *cua_libraries_file_at(CuaProcessState *owner, guint64 address, guint64 *bias)
{
    /* Without a guest, only a program at a fixed address is known. */
    if (!owner->libraries) {
        CuaFile *program = cua_libraries_program(owner);
        *bias = 0;
        return program && holds(program, address) ? program : NULL;
    }
    Library *nearest = NULL;
    for (guint i = 0; i < owner->libraries->len; i++) {
        Library *library = owner->libraries->pdata[i];
        if (library->bias <= address && (!nearest || library->bias >= nearest->bias))
            nearest = library;
    }
    CuaFile *file = nearest ? file_of(owner, nearest) : NULL;
    if (!file || !holds(file, address - nearest->bias))
        return NULL;
    *bias = nearest->bias;
    return file;
}

CuaFile *cua_libraries_program(CuaProcessState *owner)
{
    if (owner->libraries && owner->libraries->len)
        return file_of(owner, owner->libraries->pdata[0]);
    const CuaProcess *process = owner->process;
    if (!owner->opened_program) {
        owner->opened_program = TRUE;
        owner->program =
            cua_catalog_file_named(owner->waits->session->catalog, process->pid, process->program);
    }
    return owner->program;
}

static const char *find_variable(Elf *elf, Elf_Scn *section, guint64 address)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
        return NULL;
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT &&
            address - symbol.st_value < symbol.st_size)
            return elf_strptr(elf, header.sh_link, symbol.st_name);
    return NULL;
}

const char *cua_variable_at(CuaWaits *waits, CuaFile *file, guint64 address)
{
    g_autofree char *key = g_strdup_printf("%p %" G_GUINT64_FORMAT, (void *)file, address);
    gpointer name = NULL;
    if (g_hash_table_lookup_extended(waits->variables, key, NULL, &name))
        return name;
    Elf *elf = cua_elf_handle(file->elf);
    const char *symbol = NULL;
    for (Elf_Scn *section = NULL; !symbol && (section = elf_nextscn(elf, section));)
        symbol = find_variable(elf, section, address);
    name = symbol ? cua_demangle(symbol) : NULL;
    g_hash_table_insert(waits->variables, g_steal_pointer(&key), name);
    return name;
}

static guint32 module_of(const CuaThreadState *state, const Library *library)
{
    return cua_catalog_module_named(state->waits->session->catalog, library->path);
}

/* Sends the time from the end of the last LOAD. */
static void send_load(CuaThreadState *state, guint32 module, gboolean estimated, guint64 end_ns)
{
    if (end_ns <= state->loaded_ns)
        return;
    CUA_PUT(cua_thread_sink(state), LOAD, load, .thread = state->thread->id, .module = module,
            .estimated = estimated, .start_ns = state->loaded_ns,
            .duration_ns = end_ns - state->loaded_ns);
    state->loaded_ns = end_ns;
}

/* Brings the LOAD records up to `time_ns`: a constructor may itself open libraries. */
static void catch_up(CuaThreadState *state, guint64 time_ns)
{
    const GArray *running = state->constructing;
    if (running && running->len)
        send_load(state, g_array_index(running, guint32, running->len - 1), FALSE, time_ns);
    state->loaded_ns = MAX(state->loaded_ns, time_ns);
}

void cua_libraries_end_constructors(CuaThreadState *state, guint64 time_ns)
{
    if (state->constructing && state->constructing->len) {
        catch_up(state, time_ns);
        g_array_set_size(state->constructing, 0);
    }
}

void cua_libraries_mapped(CuaThreadState *state, const CuaMappedMessage *message)
{
    CuaSession *session = state->waits->session;
    CuaProcess *process = state->thread->process;
    CuaProcessState *owner = cua_process_state(process);
    guint first = owner->mapped_libraries;
    guint count = owner->libraries ? owner->libraries->len : 0;
    owner->mapped_libraries = count;
    guint64 cost_ns = 0;
    for (guint i = first; i < count; i++)
        cost_ns += ((const Library *)owner->libraries->pdata[i])->cost_ns;

    guint64 end_ns = cua_thread_time(state, message->ticks);
    guint64 start_ns = owner->image_ns;
    if (first) {
        guint64 busy_ns = message->busy_ticks ? cua_thread_time(state, message->busy_ticks) : 0;
        start_ns = MAX(cua_less(end_ns, cost_ns), busy_ns);
    } else {
        CUA_PUT(session->sink, PHASE, phase, .process = process->id, .phase = CUA_PHASE_LOAD,
                .time_ns = start_ns);
    }
    if (message->late)
        cua_session_note(session, CUA_NOTE_MISSING, process->id,
                         "Load times of single libraries are missing or rough for %s, where "
                         "another library's constructor ran before cua's.",
                         process->program ?: "a process");

    catch_up(state, MIN(start_ns, end_ns));
    start_ns = state->loaded_ns;
    double scale = (double)cua_less(end_ns, start_ns) / (double)MAX(cost_ns, 1);
    for (guint i = first; i < count; i++) {
        const Library *library = owner->libraries->pdata[i];
        cost_ns -= library->cost_ns;
        if (library->cost_ns && !g_str_has_suffix(library->path, "/libcua.so"))
            send_load(state, module_of(state, library), TRUE,
                      end_ns - (guint64)((double)cost_ns * scale));
    }
}

void cua_libraries_constructors(CuaThreadState *state, const CuaConstructorsMessage *message)
{
    const GPtrArray *libraries = cua_process_state(state->thread->process)->libraries;
    if (!state->constructing)
        state->constructing = g_array_new(FALSE, FALSE, sizeof(guint32));
    GArray *running = state->constructing;
    catch_up(state, cua_thread_time(state, message->ticks));
    if (message->done) {
        g_array_set_size(running, cua_less(running->len, 1));
        return;
    }
    for (guint i = libraries ? libraries->len : 0; i--;) {
        const Library *library = libraries->pdata[i];
        if (library->bias == message->bias) {
            guint32 module = module_of(state, library);
            g_array_append_val(running, module);
            return;
        }
    }
}
