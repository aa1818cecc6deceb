/* Commands and their options, as tables.
 *
 * Parsing, --help, the man pages and the shell completions all read these tables, so they cannot
 * drift apart. An option stores its value in a variable of the file that declares it. */
#pragma once
#include <glib.h>

#define CUA_CLI_ERROR (g_quark_from_static_string("cua-cli"))

enum {
    CUA_STATUS_ERROR = 2,    /* of a command that reads traces */
    CUA_STATUS_FAILED = 125, /* of a command that wraps another */
};

typedef enum {
    CUA_OPTION_FLAG,     /* int, counts how often it was given */
    CUA_OPTION_TEXT,     /* const char * */
    CUA_OPTION_FILE,     /* const char *, completed as a path */
    CUA_OPTION_NUMBER,   /* guint64 */
    CUA_OPTION_DURATION, /* guint64 nanoseconds, typed with a unit */
    CUA_OPTION_SIZE,     /* guint64 bytes, typed with an optional K, M, G or T */
    CUA_OPTION_CHOICE,   /* int, an index into the |-separated words of `argument` */
} CuaOptionType;

typedef struct {
    char letter;      /* or 0 */
    const char *name; /* or NULL */
    CuaOptionType type;
    const char *argument; /* "FILE", "auto|breakpoint"; NULL for a flag */
    const char *help;     /* NULL ends a table */
    void *value;
    /* If set, gets the text in place of `value`. */
    gboolean (*parse)(const char *text, GError **error);
} CuaOption;

typedef struct {
    const char *name;                /* "cua top" */
    const char *operands;            /* "[TRACE...]" */
    const char *summary;             /* one line, lower case */
    const char *description;         /* paragraphs, parted by empty lines */
    const CuaOption *const *options; /* NULL-terminated */
    gboolean wraps; /* options end at the first operand, which starts another command */
    int error_status;
    /* Returns the exit status. With `error` set, that is printed, and a status of 0 means
     * `error_status`. */
    int (*run)(char **operands, GError **error);
} CuaCommand;

/* Parses `argv` (from its second word), runs the command and reports its error. */
int cua_command_main(const CuaCommand *command, int argc, char **argv);
/* Prints "NAME: MESSAGE" on stderr as one line, which is safe for a terminal. */
void cua_command_complain(const char *name, const char *message);
