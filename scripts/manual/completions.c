/* The completions for bash and zsh. */
#include <stdio.h>

#include "scripts/manual/manual.h"

/* "-o" and "--output", or the one that it has; to g_strfreev(). */
static char **spellings_of(const CuaOption *option)
{
    g_autoptr(GStrvBuilder) spellings = g_strv_builder_new();
    if (option->letter)
        g_strv_builder_add(spellings, (char[]){'-', option->letter, 0});
    if (option->name) {
        g_autofree char *name = g_strconcat("--", option->name, NULL);
        g_strv_builder_add(spellings, name);
    }
    return g_strv_builder_end(spellings);
}

static char *choices_of(const CuaOption *option)
{
    return g_strdelimit(g_strdup(option->argument), "|", ' ');
}

/* As completion.bash names it. */
static const char *operand_kind(const CuaCommand *command)
{
    if (command->wraps)
        return ":command";
    return g_str_equal(command->operands, "PID") ? ":pid" : ":file";
}

static char *bash_value(const CuaOption *option)
{
    if (!option->argument)
        return g_strdup("");
    if (option->type == CUA_OPTION_CHOICE)
        return choices_of(option);
    if (option->type == CUA_OPTION_FILE)
        return g_strdup(":file");
    return g_strdup(g_str_equal(option->argument, "PID") ? ":pid" : ":text");
}

static void print_bash_case(const CuaCommand *command)
{
    printf("    '%s')\n        operand=%s\n        options=(\n", command->name,
           operand_kind(command));
    g_autofree const CuaOption **options = cua_help_options(command);
    for (const CuaOption **option = options; *option; option++) {
        g_auto(GStrv) spellings = spellings_of(*option);
        g_autofree char *value = bash_value(*option);
        for (char **spelling = spellings; *spelling; spelling++)
            printf("            [%s]='%s'\n", *spelling, value);
    }
    puts("        )\n        ;;");
}

void print_bash_tables(void)
{
    puts("\n_cua_describe() {\n    case $1 in");
    print_bash_case(&cua_command_lt);
    for (const CuaCommand *const *command = cua_commands; *command; command++)
        print_bash_case(*command);
    printf("    cua)\n        options=([--help]='' [--version]='')\n        operand='");
    for (const CuaCommand *const *command = cua_commands; *command; command++)
        printf("%s ", cua_command_word(*command));
    puts("'\n        ;;\n    esac\n}");
}

static char *zsh_text(const char *text)
{
    return replace_all(text, "[][:\\\\]", "\\\\\\0");
}

/* The end of a specification for _arguments: a message and an action. */
static char *zsh_value(const CuaOption *option)
{
    if (!option->argument)
        return g_strdup("");
    g_autofree char *message = zsh_text(option->argument), *choices = choices_of(option);
    if (option->type == CUA_OPTION_CHOICE)
        return g_strdup_printf(":choice:(%s)", choices);
    if (option->type == CUA_OPTION_FILE)
        return g_strdup_printf(":%s:_files", message);
    return g_strdup_printf(":%s:%s", message, g_str_equal(message, "PID") ? "_pids" : " ");
}

static void print_zsh_option(const CuaOption *option)
{
    g_auto(GStrv) spellings = spellings_of(option);
    g_autofree char *help = zsh_text(option->help), *value = zsh_value(option);
    for (char **spelling = spellings; *spelling; spelling++) {
        const char *joint = g_str_has_prefix(*spelling, "--") ? "=" : "+";
        g_autofree char *specification =
            g_strdup_printf("*%s%s[%s]%s", *spelling, *value ? joint : "", help, value);
        g_autofree char *quoted = g_shell_quote(specification);
        printf("        %s \\\n", quoted);
    }
}

static void print_zsh_case(const CuaCommand *command)
{
    printf("'%s')\n    _arguments -s -S \\\n", command->name);
    g_autofree const CuaOption **options = cua_help_options(command);
    for (const CuaOption **option = options; *option; option++)
        print_zsh_option(*option);
    if (command->wraps)
        puts("        '(-):command: _command_names -e' '*::argument:_normal'");
    else
        puts(g_str_equal(command->operands, "PID") ? "        ':PID:_pids'"
                                                   : "        '*:file:_files'");
    puts("    ;;");
}

void print_zsh_completion(void)
{
    puts("#compdef cua cua-lt\n\n"
         "local name=$service\n"
         "if [[ $name == cua ]] && ((CURRENT > 2)); then\n"
         "    name+=\" $words[2]\"\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "fi\n\n"
         "case $name in");
    print_zsh_case(&cua_command_lt);
    for (const CuaCommand *const *command = cua_commands; *command; command++)
        print_zsh_case(*command);
    puts("cua)\n    local -a subcommands=(");
    for (const CuaCommand *const *command = cua_commands; *command; command++) {
        g_autofree char *summary = g_shell_quote((*command)->summary);
        printf("        %s:%s\n", cua_command_word(*command), summary);
    }
    puts("    )\n    _describe command subcommands\n    ;;\nesac");
}
