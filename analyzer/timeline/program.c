#include "analyzer/timeline/program.h"

#include <string.h>

/* A command is a label. The whole of it is in `argv`. */
enum { MAX_COMMAND_BYTES = 400 };

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

static gboolean is_interpreter(const char *name)
{
    static const char *const interpreters[] = {"sh",     "bash",   "dash", "ash",  "ksh",
                                               "zsh",    "python", "perl", "ruby", "node",
                                               "nodejs", "php",    "lua",  "tclsh"};
    for (guint i = 0; i < G_N_ELEMENTS(interpreters); i++) {
        if (!g_str_has_prefix(name, interpreters[i]))
            continue;
        const char *version = name + strlen(interpreters[i]);
        if (!version[strspn(version, "0123456789.")])
            return TRUE;
    }
    return FALSE;
}

/* The place in `argv` of the script that an interpreter runs, or 0. */
static guint find_script(CuaStrings argv)
{
    const char *interpreter = base_name(argv.items[0]);
    if (!is_interpreter(interpreter))
        return 0;
    const char *inline_code = g_str_has_suffix(interpreter, "sh") ? "cso" : "cepEr";
    for (guint i = 1; i < argv.count; i++) {
        const char *word = argv.items[i];
        if (word[0] != '-')
            return i;
        if (word[1] == '-' ? g_str_equal(word, "--eval") : strpbrk(word, inline_code) != NULL)
            return 0;
    }
    return 0;
}

void cua_program_name(CuaProgram *program, CuaNames *names)
{
    CuaStrings argv = program->argv;
    if (!argv.count || !*argv.items[0]) {
        const char *name = *program->path ? base_name(program->path) : "?";
        program->name = program->command = cua_names_intern(names, name);
        return;
    }

    guint first = find_script(argv);
    program->name = cua_names_intern(names, base_name(argv.items[first]));
    g_autoptr(GString) command = g_string_new(program->name);
    for (guint i = first + 1; i < argv.count && command->len <= MAX_COMMAND_BYTES; i++) {
        g_string_append_c(command, ' ');
        g_string_append(command, argv.items[i]);
    }
    if (command->len > MAX_COMMAND_BYTES) {
        const char *cut = g_utf8_find_prev_char(command->str, command->str + MAX_COMMAND_BYTES);
        g_string_truncate(command, cut ? cut - command->str : MAX_COMMAND_BYTES);
        g_string_append(command, "...");
    }
    program->command = cua_names_intern(names, command->str);
}

const CuaProgram *cua_process_program_at(const CuaProcess *process, guint64 time_ns)
{
    const CuaProgram *programs = (const CuaProgram *)process->programs->data;
    guint low = 0, high = process->programs->len;
    while (high - low > 1) {
        guint middle = low + (high - low) / 2;
        if (programs[middle].start_ns <= time_ns)
            low = middle;
        else
            high = middle;
    }
    return &programs[low];
}

const CuaProgram *cua_process_program(const CuaProcess *process)
{
    return &g_array_index(process->programs, CuaProgram, process->programs->len - 1);
}

gboolean cua_site_has_line(const char *site)
{
    const char *colon = strrchr(site, ':');
    return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
}
