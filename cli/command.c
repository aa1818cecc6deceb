#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/text.h"
#include "cli/help.h"
#include "cli/units.h"

/* What getopt_long returns for an option without a letter, plus that option's index. */
enum { FIRST_LONG = 256 };

static gboolean parse_choice(const CuaOption *option, const char *text, GError **error)
{
    g_auto(GStrv) words = g_strsplit(option->argument, "|", -1);
    for (int i = 0; words[i]; i++) {
        if (g_str_equal(words[i], text)) {
            *(int *)option->value = i;
            return TRUE;
        }
    }
    g_autofree char *all = g_strjoinv(", ", words);
    g_set_error(error, CUA_CLI_ERROR, 0, "'%s' is not one of %s", text, all);
    return FALSE;
}

static gboolean apply(const CuaOption *option, const char *text, GError **error)
{
    if (option->parse)
        return option->parse(text, error);
    switch (option->type) {
    case CUA_OPTION_FLAG:
        ++*(int *)option->value;
        return TRUE;
    case CUA_OPTION_TEXT:
    case CUA_OPTION_FILE:
        *(const char **)option->value = text;
        return TRUE;
    case CUA_OPTION_NUMBER:
        return cua_parse_number(text, option->value, error);
    case CUA_OPTION_DURATION:
        return cua_parse_duration(text, option->value, error);
    case CUA_OPTION_SIZE:
        return cua_parse_size(text, option->value, error);
    case CUA_OPTION_CHOICE:
        return parse_choice(option, text, error);
    }
    g_assert_not_reached();
}

static int code_of(const CuaOption *option, guint index)
{
    return option->letter ? option->letter : FIRST_LONG + (int)index;
}

/* `word` is the last that getopt_long has just gone past, or "" if it is still inside one. */
static void refuse_option(const CuaCommand *command, int code, const char *word, GError **error)
{
    gboolean is_short = !g_str_has_prefix(word, "--");
    g_autofree char *name = is_short ? g_strdup_printf("-%c", optopt) : g_strdup(word);
    if (code == ':')
        g_set_error(error, CUA_CLI_ERROR, 0, "%s needs a value; see %s --help", name,
                    command->name);
    else
        g_set_error(error, CUA_CLI_ERROR, 0, "there is no option %s; see %s --help", name,
                    command->name);
}

/* Returns whether to go on and run the command. */
static gboolean parse_options(const CuaCommand *command, int argc, char **argv, GError **error)
{
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    g_autoptr(GString) letters = g_string_new(command->wraps ? "+:hV" : ":hV");
    g_autoptr(GArray) names = g_array_new(TRUE, TRUE, sizeof(struct option));
    g_array_append_vals(names, (struct option[]){{"help", 0, NULL, 'h'}, {"version", 0, NULL, 'V'}},
                        2);
    for (const CuaOption *const *table = command->options; *table; table++) {
        for (const CuaOption *option = *table; option->help; option++) {
            struct option name = {option->name, option->argument != NULL, NULL,
                                  code_of(option, options->len)};
            if (option->letter)
                g_string_append_printf(letters, "%c%s", option->letter, name.has_arg ? ":" : "");
            if (option->name)
                g_array_append_val(names, name);
            g_ptr_array_add(options, (void *)option);
        }
    }

    for (int before = optind, code;
         (code = getopt_long(argc, argv, letters->str, (void *)names->data, NULL)) != -1;
         before = optind) {
        if (code == 'h')
            cua_help_print(command);
        else if (code == 'V')
            puts("cua " CUA_VERSION);
        else if (code == '?' || code == ':')
            refuse_option(command, code, optind > before ? argv[optind - 1] : "", error);
        if (code < FIRST_LONG && strchr("hV?:", code))
            return FALSE;
        for (guint i = 0; i < options->len; i++) {
            const CuaOption *option = options->pdata[i];
            if (code_of(option, i) != code || apply(option, optarg, error))
                continue;
            if (!option->letter)
                g_prefix_error(error, "--%s: ", option->name);
            else if (option->type != CUA_OPTION_FILE)
                g_prefix_error(error, "-%c: ", option->letter);
            return FALSE;
        }
    }
    return TRUE;
}

void cua_command_complain(const char *name, const char *message)
{
    g_autofree char *safe = cua_text_safe(message);
    fprintf(stderr, "%s: %s\n", name, safe);
}

int cua_command_main(const CuaCommand *command, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (parse_options(command, argc, argv, &error))
        status = command->run(argv + optind, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        g_set_error(&error, CUA_CLI_ERROR, 0, "cannot write the output: %s", g_strerror(errno));
    if (!error)
        return status;
    cua_command_complain(command->name, error->message);
    return status ? status : command->error_status;
}
