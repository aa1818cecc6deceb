#include "analyzer/timeline/program.h"

#include <string.h>

#include "analyzer/text.h"

/* A command is a label. The whole of it is in `argv`. */
enum { MAX_COMMAND_BYTES = 400 };

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* How to get past an interpreter's options. The first four members are sets of option letters. */
typedef struct {
    const char *code;     /* the program is given in another way, so there is no script */
    const char *script;   /* the next word is the script */
    const char *valued;   /* a value follows, in this word or as the next */
    const char *suffixed; /* the rest of this word, if any, is a value */
    const char *const *long_valued;
} Syntax;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const Syntax shell = {"cs", "", "oO", "", WORDS("--rcfile", "--init-file")};
static const Syntax python = {"c", "m", "WX", "", WORDS("--check-hash-based-pycs")};
static const Syntax perl = {"eE", "", "I", "CDFMVdimx", NULL};
static const Syntax ruby = {"e", "", "CEIr", "FKWix", WORDS("--enable", "--disable", "--encoding")};
static const Syntax node = {"ep", "", "Cr", "",
                            WORDS("--require", "--import", "--loader", "--experimental-loader",
                                  "--conditions", "--env-file")};
static const Syntax php = {"BERSr", "Ff", "cdtz", "", WORDS("--define", "--php-ini")};
static const Syntax lua = {"e", "", "l", "", NULL};
static const Syntax tcl = {"", "", "", "", WORDS("-encoding")};

/* NULL unless `name` is an interpreter's, with or without a version. */
static const Syntax *syntax_of(const char *name)
{
    static const struct {
        const char *name;
        const Syntax *syntax;
    } interpreters[] = {
        {"sh", &shell},    {"bash", &shell},    {"dash", &shell}, {"ash", &shell}, {"ksh", &shell},
        {"zsh", &shell},   {"python", &python}, {"perl", &perl},  {"ruby", &ruby}, {"node", &node},
        {"nodejs", &node}, {"php", &php},       {"lua", &lua},    {"tclsh", &tcl},
    };
    for (guint i = 0; i < G_N_ELEMENTS(interpreters); i++) {
        if (!g_str_has_prefix(name, interpreters[i].name))
            continue;
        const char *version = name + strlen(interpreters[i].name);
        if (!version[strspn(version, "0123456789.")])
            return interpreters[i].syntax;
    }
    return NULL;
}

/* How many words an option takes up, itself included; 0 if it rules out a script. */
static guint option_length(const Syntax *syntax, const char *word)
{
    if (syntax->long_valued && g_strv_contains(syntax->long_valued, word))
        return 2;
    if (word[1] == '-')
        return !g_str_has_prefix(word, "--eval") && !g_str_equal(word, "--print");
    for (const char *letter = word + 1; *letter && !strchr(syntax->suffixed, *letter); letter++) {
        if (strchr(syntax->code, *letter))
            return 0;
        if (strchr(syntax->script, *letter))
            return letter[1] ? 0 : 1;
        if (strchr(syntax->valued, *letter))
            return letter[1] ? 1 : 2;
    }
    return 1;
}

/* The place in `argv` of the script that an interpreter runs, or 0. */
static guint find_script(CuaStrings argv)
{
    const Syntax *syntax = syntax_of(base_name(argv.items[0]));
    for (guint i = 1, length = 1; syntax && length && i < argv.count; i += length) {
        const char *word = argv.items[i];
        /* A lone - ends a shell's options, and stands for stdin elsewhere. */
        if (g_str_equal(word, "-") && syntax != &shell)
            return 0;
        if (g_str_equal(word, "-") || g_str_equal(word, "--"))
            return i + 1 < argv.count ? i + 1 : 0;
        if (word[0] != '-' && (word[0] != '+' || syntax != &shell))
            return i;
        length = option_length(syntax, word);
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
    g_autofree char *label = cua_text_cut(command->str, MAX_COMMAND_BYTES);
    program->command = cua_names_intern(names, label);
}

const CuaProgram *cua_process_program_at(const CuaTimelineProcess *process, guint64 time_ns)
{
    const CuaProgram *programs = (const CuaProgram *)process->programs->data;
    return &programs[cua_find_latest(&programs->start_ns, sizeof *programs, process->programs->len,
                                     time_ns)];
}

const CuaProgram *cua_process_program(const CuaTimelineProcess *process)
{
    return &g_array_index(process->programs, CuaProgram, process->programs->len - 1);
}

gboolean cua_site_has_line(const char *site)
{
    const char *colon = strrchr(site, ':');
    return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];
}
