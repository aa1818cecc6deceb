/* Where each process was started from.
 *
 * bash tells the guest its line, and a compiled program has a stack. For other shells and for make,
 * the command is matched against the words of the script, which gives a guess. */
#include "tracer/waits/state.h"

#include <string.h>

#include "tracer/unwind.h"

enum { LARGEST_SCRIPT_BYTES = 1 << 20, MOST_WORDS = 64, MOST_SCRIPTS = 4096, MOST_SOURCED = 16 };
#define SEPARATORS " \t\r\n\"'`;|&()<>"

struct CuaScript {
    char *name;
    char *folder;
    GPtrArray *sourced;        /* the names of the files that it sources or includes */
    GHashTable *lines_of_word; /* GArrays of line numbers, ascending */
};

void cua_script_free(gpointer data)
{
    CuaScript *script = data;
    if (!script)
        return;
    g_free(script->name);
    g_free(script->folder);
    g_ptr_array_unref(script->sourced);
    g_hash_table_unref(script->lines_of_word);
    g_free(script);
}

/* A script may name a program or file by another path than the one that it was found under. */
static const char *essence_of(const char *word)
{
    const char *slash = strrchr(word, '/');
    return slash ? slash + 1 : word + strspn(word, "@+");
}

static void index_word(CuaScript *script, const char *word, guint line)
{
    GArray *lines = g_hash_table_lookup(script->lines_of_word, word);
    if (!lines) {
        lines = g_array_new(FALSE, FALSE, sizeof(guint));
        g_hash_table_insert(script->lines_of_word, g_strdup(word), lines);
    }
    if (!lines->len || g_array_index(lines, guint, lines->len - 1) != line)
        g_array_append_val(lines, line);
}

/* What precedes the path in "$HERE/lib.sh" or "$(dirname "$0")/lib.sh" is taken to be the script's
 * own folder. */
static void note_sourced(CuaScript *script, const char *text)
{
    text += strspn(text, " \t");
    if (!g_str_has_prefix(text, ". ") && !g_str_has_prefix(text, "source ") &&
        !g_str_has_prefix(text, "include "))
        return;
    const char *name = strchr(text, ' ');
    name += strspn(name, " \"'");
    if (*name == '$' || *name == '`') {
        const char *slash = strchr(strpbrk(name, ")}") ?: name, '/');
        name = slash ? slash + 1 : "";
    }
    gsize size = strcspn(name, SEPARATORS);
    if (size && script->sourced->len < MOST_SOURCED)
        g_ptr_array_add(script->sourced, g_strndup(name, size));
}

static void index_line(CuaScript *script, char *text, guint line)
{
    note_sourced(script, text);
    char *rest = NULL;
    for (char *word = strtok_r(text, SEPARATORS, &rest); word && *word != '#';
         word = strtok_r(NULL, SEPARATORS, &rest)) {
        index_word(script, word, line);
        index_word(script, essence_of(word), line);
    }
}

static CuaScript *read_script(const char *path)
{
    struct stat file;
    g_autofree char *text = NULL;
    if (stat(path, &file) || !S_ISREG(file.st_mode) || file.st_size > LARGEST_SCRIPT_BYTES ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return NULL;

    CuaScript *script = g_new0(CuaScript, 1);
    script->name = g_path_get_basename(path);
    script->folder = g_path_get_dirname(path);
    script->sourced = g_ptr_array_new_with_free_func(g_free);
    script->lines_of_word =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    char *rest = text;
    for (guint line = 1; rest; line++)
        index_line(script, strsep(&rest, "\n"), line);
    return script;
}

static CuaScript *script_at(CuaWaits *waits, const char *cwd, const char *name)
{
    if (*cwd != '/')
        return NULL;
    g_autofree char *path = g_canonicalize_filename(name, cwd);
    gpointer script = NULL;
    if (!g_hash_table_lookup_extended(waits->scripts, path, NULL, &script) &&
        g_hash_table_size(waits->scripts) < MOST_SCRIPTS) {
        script = read_script(path);
        g_hash_table_insert(waits->scripts, g_steal_pointer(&path), script);
    }
    return script;
}

static gboolean is_shell(const char *program)
{
    static const char *const shells[] = {"sh", "dash", "bash", "ash", "ksh", "mksh", "zsh", NULL};
    return g_strv_contains(shells, essence_of(program));
}

/* The script that a shell was given, or with `-c` its command; or NULL. */
static const char *shell_operand(const char *const *argv, gboolean *is_command)
{
    *is_command = FALSE;
    for (argv++; *argv && (**argv == '-' || **argv == '+'); argv++) {
        if ((*argv)[1] == '-')
            continue;
        *is_command |= strchr(*argv, 'c') != NULL;
        if (g_str_has_suffix(*argv, "o") && argv[1])
            argv++;
    }
    return *argv;
}

static CuaScript *makefile_of(CuaWaits *waits, const char *const *argv, const char *cwd)
{
    static const char *const defaults[] = {"GNUmakefile", "makefile", "Makefile"};
    g_autofree char *folder = g_strdup(cwd);
    const char *name = NULL;
    for (argv++; *argv && *cwd == '/'; argv++) {
        gboolean names_file = g_str_has_prefix(*argv, "-f");
        if (!names_file && !g_str_has_prefix(*argv, "-C"))
            continue;
        const char *value = (*argv)[2] ? *argv + 2 : *++argv;
        if (!value)
            break;
        if (names_file) {
            name = name ?: value;
        } else {
            g_autofree char *outer = folder;
            folder = g_canonicalize_filename(value, outer);
        }
    }
    CuaScript *script = name ? script_at(waits, folder, name) : NULL;
    for (guint i = 0; !name && !script && i < G_N_ELEMENTS(defaults); i++)
        script = script_at(waits, folder, defaults[i]);
    return script;
}

static int compare_lines(const void *a, const void *b)
{
    return (int)(*(const guint *)a - *(const guint *)b);
}

static gboolean has_line(const GArray *lines, guint line)
{
    return lines && bsearch(&line, lines->data, lines->len, sizeof line, compare_lines);
}

typedef struct {
    const CuaScript *script;
    guint line;
    guint score; /* 0 if no line matches */
} Match;

/* Of the lines that have the program's name, the one with most of its arguments; of equals, the
 * next one from where the script last was. */
static Match best_line(const CuaScript *script, const char *const *words, guint cursor)
{
    const GArray *lines_of[MOST_WORDS];
    guint count = 0;
    for (; count < MOST_WORDS && words[count]; count++)
        lines_of[count] = g_hash_table_lookup(script->lines_of_word, essence_of(words[count]));
    const GArray *candidates = count ? lines_of[0] : NULL;
    /* A makefile has its compiler in a variable; then the arguments alone must do. */
    for (guint i = 1; !candidates && i < count; i++)
        candidates = lines_of[i];

    const GArray *with_path = count && strchr(words[0], '/')
                                  ? g_hash_table_lookup(script->lines_of_word, words[0])
                                  : NULL;
    Match best = {0};
    for (guint i = 0; candidates && i < candidates->len; i++) {
        guint line = g_array_index(candidates, guint, i);
        guint matches = has_line(with_path, line);
        for (guint j = 0; j < count; j++)
            matches += has_line(lines_of[j], line);
        guint score = matches * 2 + (line > cursor);
        if (score > best.score && (lines_of[0] || matches >= 2))
            best = (Match){script, line, score};
    }
    return best;
}

/* A line of a sourced file wins only if it has more of the words. */
static Match best_match(const CuaProcessState *owner, const char *const *words, guint cursor)
{
    const CuaScript *script = owner->script;
    Match best = best_line(script, words, cursor);
    for (guint i = 0; i < script->sourced->len; i++) {
        const char *name = script->sourced->pdata[i];
        const CuaScript *sourced = script_at(owner->waits, script->folder, name);
        if (!sourced && owner->cwd)
            sourced = script_at(owner->waits, owner->cwd, name);
        Match match = sourced ? best_line(sourced, words, G_MAXUINT) : (Match){0};
        if (match.score > best.score)
            best = match;
    }
    return best;
}

void cua_origins_set(CuaProcessState *owner, const char *site, gboolean guessed)
{
    if (!g_strcmp0(owner->origin, site))
        return;
    g_free(owner->origin);
    owner->origin = g_strdup(site);
    owner->origin_guessed = guessed;
    CUA_PUT(owner->waits->session->sink, ORIGIN, origin, .process = owner->process->id,
            .guessed = guessed, .site = site);
}

static void guess_origin(CuaProcessState *owner, const char *const *argv, const char *command)
{
    g_auto(GStrv) pieces = command ? g_strsplit_set(command, SEPARATORS, 2 * MOST_WORDS) : NULL;
    const char *words[MOST_WORDS + 1] = {NULL};
    guint count = 0;
    for (const char *const *word = pieces ? (const char *const *)pieces : argv;
         *word && count < MOST_WORDS; word++)
        if (**word)
            words[count++] = *word;

    CuaProcess *parent =
        cua_tasks_process_by_id(owner->waits->session->tasks, owner->process->parent);
    CuaProcessState *runner = parent && parent->waits ? parent->waits : owner;
    if (runner->script != owner->script)
        runner = owner;
    Match match = best_match(owner, words, runner->script_cursor);
    if (!match.score)
        return;
    if (match.script == owner->script)
        runner->script_cursor = match.line;
    g_autofree char *site = g_strdup_printf("%s:%u", match.script->name, match.line);
    cua_origins_set(owner, site, TRUE);
}

void cua_origins_inherit(CuaProcessState *child, const CuaProcessState *parent)
{
    child->script = parent->script;
    child->script_cursor = parent->script_cursor;
    child->passes_origin_on = parent->passes_origin_on;
    if (parent->passes_origin_on && parent->origin)
        cua_origins_set(child, parent->origin, parent->origin_guessed);
}

void cua_origins_described(CuaProcessState *owner, const char *const *argv, const char *cwd)
{
    gboolean is_command = FALSE;
    const char *operand = is_shell(argv[0]) ? shell_operand(argv, &is_command) : NULL;
    if (owner->script && (!owner->origin || owner->origin_guessed))
        guess_origin(owner, argv, is_command ? operand : NULL);

    const char *program = essence_of(argv[0]);
    owner->script = NULL;
    owner->script_cursor = 0;
    owner->passes_origin_on = is_command;
    if (operand && !is_command)
        owner->script = script_at(owner->waits, cwd, operand);
    else if (!strcmp(program, "make") || !strcmp(program, "gmake"))
        owner->script = makefile_of(owner->waits, argv, cwd);
}

void cua_origins_told(CuaThreadState *state, const CuaOriginMessage *message)
{
    CuaSession *session = state->waits->session;
    CuaProcess *sender = state->thread->process;
    CuaProcessState *owner = cua_process_state(sender);
    state->spawned_pid = message->pid;

    /* Only a line of the program's own source is worth unwinding for, and a shell's is not. */
    gboolean is_shell_or_make = owner->script || owner->passes_origin_on;
    CuaFile *program =
        state->snapshot && !is_shell_or_make && !owner->runtime && !cua_stack_nameless(state)
            ? cua_libraries_program(owner)
            : NULL;
    gboolean keeps_origin = owner->passes_origin_on && owner->origin;
    CuaWaitDraft draft = {0};
    if (state->script_line || (program && cua_unwinder_has_lines(session->unwinder, program)))
        cua_stack_from_guest(state, &draft);
    if (keeps_origin || (draft.site && !*draft.site))
        g_clear_pointer(&draft.site, g_free);

    CuaSpawn *spawn = &state->waits->spawn;
    if (message->pid != sender->own_pid) {
        g_free(spawn->site);
        *spawn = (CuaSpawn){sender->id, message->pid, message->call == CUA_CALL_popen,
                            g_steal_pointer(&draft.site)};
    } else if (draft.site) {
        cua_origins_set(owner, draft.site, FALSE);
    }
    cua_draft_clear(&draft);
    cua_stack_forget(state);
}
