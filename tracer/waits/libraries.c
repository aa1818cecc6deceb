/* The libraries that a guest has told of: their LOAD records, and which one holds an address.
 *
 * The list outlives the process's maps, which are gone before a short process's stacks are read. */
#include "tracer/waits/state.h"

#include <gelf.h>
#include <string.h>

#include "filters/demangle.h"

/* What mapping and relocating costs, roughly. At start-up only the ratios matter. */
enum { FILE_COST_NS = 50000, SYMBOLIC_COST_NS = 200, RELATIVE_COST_NS = 15 };
/* Most libraries have only an empty constructor, and what we time there is our own work. */
enum { SHORTEST_CONSTRUCTORS_NS = 20000 };

/* What follows from a path, worked out once for all the processes that load it. */
typedef struct {
    guint32 module; /* 0 until it is needed */
    CuaRuntime runtime;
    gboolean is_guest;
    char path[];
} Name;

typedef struct {
    guint64 bias;
    guint64 cost_ns;
    Name *name;
    CuaFile *file;
    gboolean opened;
    gboolean is_program;
} Library;

static Library *library_at(const CuaProcessState *owner, guint index)
{
    return &g_array_index(owner->libraries, Library, index);
}

static Name *name_of(CuaWaits *waits, const char *path)
{
    Name *name = g_hash_table_lookup(waits->library_names, path);
    if (name)
        return name;
    gsize size = strlen(path) + 1;
    name = g_malloc0(sizeof *name + size);
    memcpy(name->path, path, size);
    name->is_guest = g_str_has_suffix(path, "/libcua.so");
    if (strstr(path, "/libpython"))
        name->runtime = CUA_RUNTIME_PYTHON;
    else if (strstr(path, "/libjvm.so") || strstr(path, "/libnode.so"))
        name->runtime = CUA_RUNTIME_MANAGED;
    g_hash_table_insert(waits->library_names, name->path, name);
    return name;
}

void cua_libraries_add(CuaProcessState *owner, const CuaLibraryMessage *message, const char *name)
{
    enum { USUAL_COUNT = 12 };
    if (!owner->libraries) {
        owner->libraries = g_array_sized_new(FALSE, FALSE, sizeof(Library), USUAL_COUNT);
    } else if (owner->shares_libraries) {
        g_autoptr(GArray) shared = owner->libraries;
        owner->libraries = g_array_copy(shared);
    }
    owner->shares_libraries = FALSE;

    const char *given = *name ? name : owner->process->program ?: "";
    gboolean is_relative = *given != '/' && strchr(given, '/') && owner->cwd && *owner->cwd == '/';
    g_autofree char *absolute = is_relative ? g_canonicalize_filename(given, owner->cwd) : NULL;
    Library library = {
        .bias = message->bias,
        .cost_ns = FILE_COST_NS + (guint64)message->symbolic_relocations * SYMBOLIC_COST_NS +
                   (guint64)message->relative_relocations * RELATIVE_COST_NS,
        .name = name_of(owner->waits, absolute ?: given),
        .is_program = !*name,
    };
    /* The kernel maps its vDSO for free. */
    if (*name && !strchr(name, '/'))
        library.cost_ns = 0;
    owner->runtime = library.name->runtime ?: owner->runtime;

    /* One at the same address has been closed; a program that reloads plug-ins must not grow us. */
    for (guint i = owner->mapped_libraries; i--;) {
        if (library_at(owner, i)->bias == library.bias) {
            g_array_remove_index(owner->libraries, i);
            owner->mapped_libraries--;
        }
    }
    g_array_append_val(owner->libraries, library);
}

static CuaFile *file_of(CuaProcessState *owner, Library *library)
{
    CuaCatalog *catalog = owner->waits->session->catalog;
    if (library->opened || !library->cost_ns)
        return library->file;
    library->opened = TRUE;
    library->file = cua_catalog_file_named(catalog, owner->process->pid, library->name->path);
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
        Library *library = library_at(owner, i);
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
        return file_of(owner, library_at(owner, 0));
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
    Name *name = library->name;
    if (!name->module)
        name->module = cua_catalog_module_named(state->waits->session->catalog, name->path);
    return name->module;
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
    if (running && running->len && time_ns >= state->loaded_ns + SHORTEST_CONSTRUCTORS_NS)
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
        cost_ns += library_at(owner, i)->cost_ns;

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
        const Library *library = library_at(owner, i);
        cost_ns -= library->cost_ns;
        if (library->cost_ns && !library->name->is_guest)
            send_load(state, module_of(state, library), TRUE,
                      end_ns - (guint64)((double)cost_ns * scale));
    }
}

void cua_libraries_constructors(CuaThreadState *state, const CuaConstructorsMessage *message)
{
    const CuaProcessState *owner = cua_process_state(state->thread->process);
    if (!state->constructing)
        state->constructing = g_array_new(FALSE, FALSE, sizeof(guint32));
    GArray *running = state->constructing;
    catch_up(state, cua_thread_time(state, message->ticks));
    if (message->done) {
        g_array_set_size(running, cua_less(running->len, 1));
        return;
    }
    for (guint i = owner->libraries ? owner->libraries->len : 0; i--;) {
        const Library *library = library_at(owner, i);
        if (library->bias == message->bias) {
            guint32 module = module_of(state, library);
            g_array_append_val(running, module);
            return;
        }
    }
}
