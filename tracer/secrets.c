#include "tracer/secrets.h"

#include <string.h>

#include "format/variables.h"

#define MASK "***"
#define AFTER_NAME "=: \\\"'"

static const char *const secret_endings[] = {
    "password",   "passwd",      "passphrase", "secret",     "token",       "apikey",
    "accesskey",  "secretkey",   "privatekey", "credential", "credentials", "authorization",
    "cookie",     "signature",   "storepass",  "keypass",    "sessionid",   "secretkeybase",
    "tokenvalue", "secretvalue", NULL,
};

/* Too short to be recognised inside a longer word: "bypass", "oauth". */
static const char *const secret_words[] = {"pass", "pw",     "pwd",     "auth",
                                           "sig",  "passin", "passout", NULL};

/* Tokens that say what they are. */
static const char *const token_prefixes[] = {
    "ghp_",  "gho_",  "ghs_",     "ghu_",     "github_pat_", "glpat-", "xoxb-",
    "xoxp-", "sk-",   "sk_live_", "rk_live_", "AKIA",        "ASIA",   "AIza",
    "npm_",  "pypi-", "hf_",      "eyJ",      NULL,
};
enum { SHORTEST_TOKEN = 20 };

/* Short options that take a password. */
typedef struct {
    const char *program;
    const char *option;
    gboolean separate;  /* the value may be the next argument */
    gboolean with_user; /* USER:PASSWORD */
} PasswordOption;

static const PasswordOption password_options[] = {
    {"mysql", "-p", FALSE, FALSE},    {"mariadb", "-p", FALSE, FALSE},
    {"sshpass", "-p", TRUE, FALSE},   {"mongo", "-p", TRUE, FALSE},
    {"redis-cli", "-a", TRUE, FALSE}, {"ldap", "-w", TRUE, FALSE},
    {"7z", "-p", FALSE, FALSE},       {"zip", "-P", TRUE, FALSE},
    {"unzip", "-P", TRUE, FALSE},     {"login", "-p", TRUE, FALSE}, /* docker login */
    {"curl", "-u", TRUE, TRUE},       {"curl", "-U", TRUE, TRUE},
    {"curl", "--user", TRUE, TRUE},   {"curl", "--proxy-user", TRUE, TRUE},
};

static gboolean is_name_char(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
}

/* Whether `name` ends in a word for a secret. "key" counts only after another: `sort --key`. */
static gboolean is_secret_name(const char *name, gsize size)
{
    enum { LONGEST_NAME = 80 };
    if (size > LONGEST_NAME) {
        name += size - LONGEST_NAME;
        size = LONGEST_NAME;
    }
    char letters[LONGEST_NAME + 1];
    gsize count = 0;
    gsize last_word = 0;
    for (gsize i = 0; i < size; i++) {
        if (g_ascii_isalnum(name[i]))
            letters[count++] = g_ascii_tolower(name[i]);
        else
            last_word = count;
    }
    letters[count] = '\0';

    for (const char *const *ending = secret_endings; *ending; ending++)
        if (g_str_has_suffix(letters, *ending))
            return TRUE;
    if (size == 3 && !strncmp(name, "PWD", 3))
        return FALSE;
    return g_strv_contains(secret_words, letters + last_word) ||
           (last_word && !strcmp(letters + last_word, "key"));
}

static gboolean is_token(const char *word, gsize size)
{
    if (size < SHORTEST_TOKEN)
        return FALSE;
    for (const char *const *prefix = token_prefixes; *prefix; prefix++)
        if (*word == **prefix && g_str_has_prefix(word, *prefix))
            return TRUE;
    return FALSE;
}

/* Masks the value at `text`, which ends at its closing quote or at one of `stops`. Returns what
 * follows it. */
static const char *mask_value(GString *out, const char *text, const char *stops)
{
    char quote[2] = {0};
    /* JSON inside a shell's double quotes has its own quotes escaped. */
    if (g_str_has_prefix(text, "\\\"")) {
        g_string_append(out, "\\\"" MASK);
        return strstr(text + 2, "\\\"") ?: text + strlen(text);
    }
    if (*text == '"' || *text == '\'') {
        quote[0] = *text;
        stops = quote;
        g_string_append_c(out, *text++);
    }
    gsize size = strcspn(text, stops);
    if (size)
        g_string_append(out, MASK);
    return text + size;
}

/* `text` follows "://". A user without a password is kept, unless it is long enough for a token. */
static const char *mask_authority(GString *out, const char *text)
{
    const char *at = memrchr(text, '@', strcspn(text, "/ \t\n"));
    /* A password may hold a slash; what follows a colon is otherwise a port. */
    const char *port = text + strcspn(text, ":/[ \t\n");
    if (!at && *port == ':' && !strchr("/ \t\n?", port[1 + strspn(port + 1, "0123456789")]))
        at = memrchr(text, '@', strcspn(text, " \t\n"));
    if (!at)
        return text;
    const char *colon = memchr(text, ':', at - text);
    gsize user_size = (colon ?: at) - text;
    if (user_size >= SHORTEST_TOKEN)
        g_string_append(out, MASK);
    else
        g_string_append_len(out, text, (gssize)user_size);
    if (colon)
        g_string_append(out, ":" MASK);
    return at;
}

/* `rest` follows a secret's name. `leads`: the name begins an argument, and the value is the rest.
 */
static const char *mask_after_name(GString *out, const char *rest, gboolean is_option,
                                   gboolean leads)
{
    const char *value = rest + strspn(rest, "\\\"'");
    const char *stops = leads ? "" : " \t\n&;\"'";
    if (*value == '=') {
        value++;
    } else if (*value == ':' && value[1] != ':' && value[1] != '/') {
        value += 1 + strspn(value + 1, " ");
        stops = leads ? "" : "\n,}\"'";
    } else if (is_option && *rest == ' ' && rest[1] != '-') {
        value = rest + strspn(rest, " ");
        stops = " \t\n;";
    } else {
        return rest;
    }
    g_string_append_len(out, rest, value - rest);
    return mask_value(out, value, stops);
}

/* Go's MySQL driver takes USER:PASSWORD@tcp(HOST)/DATABASE. Returns the "@", or NULL. */
static const char *find_dsn_host(const char *colon)
{
    enum { LONGEST_PASSWORD = 256 };
    for (const char *c = colon; *c && *c != ' ' && c - colon < LONGEST_PASSWORD; c++)
        if (*c == '@' && (g_str_has_prefix(c, "@tcp(") || g_str_has_prefix(c, "@unix(")))
            return c;
    return NULL;
}

static const char *mask_word(GString *out, const char *word, gboolean leads)
{
    const char *rest = word;
    while (is_name_char(*rest))
        rest++;
    gsize size = rest - word;
    if (is_token(word, size)) {
        g_string_append(out, MASK);
        return rest;
    }

    gboolean is_query_key =
        out->len && strchr("?&", out->str[out->len - 1]) && g_str_has_prefix(word, "key=");
    g_string_append_len(out, word, (gssize)size);
    if (!strncmp(rest, "://", 3)) {
        g_string_append(out, "://");
        return mask_authority(out, rest + 3);
    }
    if (!g_ascii_strncasecmp(word, "bearer ", size + 1) && *rest == ' ') {
        g_string_append_c(out, ' ');
        return mask_value(out, rest + 1, " \t\n\"'");
    }
    const char *dsn_end = *rest == ':' ? find_dsn_host(rest) : NULL;
    if (dsn_end) {
        g_string_append(out, ":" MASK);
        return dsn_end;
    }
    if (*rest && strchr(AFTER_NAME, *rest) && (is_secret_name(word, size) || is_query_key))
        return mask_after_name(out, rest, *word == '-', leads);
    return rest;
}

static char *mask_text(const char *text, gboolean is_one_argument)
{
    gsize size = strlen(text);
    /* Most arguments are too short for a token, and have nothing that could follow a name. */
    if (size < SHORTEST_TOKEN && !strpbrk(text, AFTER_NAME))
        return g_memdup2(text, size + 1);
    GString *out = g_string_sized_new(size);
    for (const char *next = text; *next;) {
        if (is_name_char(*next))
            next = mask_word(out, next, is_one_argument && next == text);
        else
            g_string_append_c(out, *next++);
    }
    return g_string_free(out, FALSE);
}

char *cua_secrets_mask_text(const char *text)
{
    return mask_text(text, TRUE);
}

static gboolean is_secret_option(const char *argument)
{
    /* As in `aws configure set aws_secret_access_key VALUE`. */
    if (g_str_has_suffix(argument, "aws_secret_access_key"))
        return TRUE;
    if (argument[0] != '-' || g_str_has_prefix(argument, "--no-"))
        return FALSE;
    for (const char *c = argument; *c; c++)
        if (!is_name_char(*c))
            return FALSE;
    return is_secret_name(argument, strlen(argument));
}

/* A bit for each row of password_options whose program `argument` names. */
static guint options_of_program(const char *argument)
{
    const char *slash = strrchr(argument, '/'), *name = slash ? slash + 1 : argument;
    guint rows = 0;
    for (guint i = 0; i < G_N_ELEMENTS(password_options); i++)
        if (*name == *password_options[i].program &&
            g_str_has_prefix(name, password_options[i].program))
            rows |= 1u << i;
    return rows;
}

static char *mask_from(const char *argument, gsize start, gboolean with_user)
{
    const char *colon = strchr(argument + start, ':');
    if (with_user && !colon)
        return g_strdup(argument);
    return g_strdup_printf("%.*s" MASK, (int)(with_user ? colon + 1 - argument : (gssize)start),
                           argument);
}

static char *mask_argument(const char *argument, const char *previous, guint rows,
                           gboolean inside_command)
{
    for (guint i = 0; rows >> i; i++) {
        const PasswordOption *row = &password_options[i];
        gsize size = strlen(row->option);
        if (!(rows >> i & 1))
            continue;
        if (row->separate && !strcmp(previous, row->option))
            return mask_from(argument, 0, row->with_user);
        if (!strncmp(argument, row->option, size) && argument[size] &&
            (size == 2 || argument[size] == '='))
            return mask_from(argument, size, row->with_user);
    }
    if (inside_command)
        return g_strdup(argument);
    if (*argument && *argument != '-' && is_secret_option(previous))
        return g_strdup(MASK);
    return cua_secrets_mask_text(argument);
}

static GStrv mask_words(const char *const *words, gboolean inside_command);

/* The argument of `sh -c` holds commands of its own. */
static char *mask_command(const char *command)
{
    g_autofree char *masked = mask_text(command, FALSE);
    g_auto(GStrv) words = g_strsplit(masked, " ", -1);
    g_auto(GStrv) masked_words = mask_words((const char *const *)words, TRUE);
    return g_strjoinv(" ", masked_words);
}

static GStrv mask_words(const char *const *words, gboolean inside_command)
{
    guint count = g_strv_length((GStrv)words);
    GStrv masked = g_new0(char *, count + 1);
    guint rows = 0;
    for (guint i = 0; i < count; i++) {
        const char *previous = i ? words[i - 1] : "";
        gboolean is_command = previous[0] == '-' && previous[1] != '-' &&
                              g_str_has_suffix(previous, "c") && strchr(words[i], ' ');
        if (is_command && !inside_command)
            masked[i] = mask_command(words[i]);
        else
            masked[i] = mask_argument(words[i], previous, rows, inside_command);
        /* The program may come after `env`, `sudo` or `timeout`. */
        if (words[i][0] != '-')
            rows |= options_of_program(words[i]);
    }
    return masked;
}

GStrv cua_secrets_mask_arguments(const char *const *argv)
{
    return mask_words(argv, FALSE);
}

GStrv cua_secrets_summarise_environment(const char *const *environment)
{
    guint count = g_strv_length((GStrv)environment);
    GStrv summary = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        gsize size = cua_variable_shown_size(environment[i]);
        summary[i] = environment[i][size] ? g_strndup(environment[i], size)
                                          : cua_secrets_mask_text(environment[i]);
    }
    return summary;
}
