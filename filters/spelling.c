#include "filters/spelling.h"

#include <string.h>

#define OPERATOR "operator"

static const char *skip_blanks(const char *text)
{
    while (g_ascii_isspace(*text))
        text++;
    return text;
}

/* The length of the [abi:cxx11] or [5f3c1a2b9d] at `text`, or 0. */
static gsize tag_length(const char *text)
{
    enum { MIN_HASH_DIGITS = 8 };
    if (*text != '[')
        return 0;
    const char *inside = skip_blanks(text + 1);
    gsize digits = strspn(inside, "0123456789abcdef");
    if (digits >= MIN_HASH_DIGITS && inside[digits] == ']' && inside[digits + 1] == ':')
        return inside + digits + 1 - text;
    if (strncmp(inside, "abi", 3) != 0 || *skip_blanks(inside + 3) != ':')
        return 0;
    const char *end = inside + strcspn(inside, "[]");
    return *end == ']' ? end + 1 - text : 0;
}

void cua_spelling_squeeze(char *name)
{
    const gsize void_size = strlen("(void");
    char *out = name;
    for (const char *in = name; *in; in++) {
        gsize tag = *in == '[' ? tag_length(in) : 0;
        if (tag) {
            in += tag - 1;
            continue;
        }
        if (*in == ')' && out >= name + void_size && !memcmp(out - void_size, "(void", void_size))
            out -= void_size - 1;
        if (!g_ascii_isspace(*in))
            *out++ = *in;
    }
    *out = '\0';
}

static gboolean is_word_at(const char *name, const char *at, const char *word)
{
    return *at == *word && strncmp(at, word, strlen(word)) == 0 &&
           !cua_is_identifier_char(at[strlen(word)]) &&
           (at == name || !cua_is_identifier_char(at[-1]));
}

void cua_spelling_drop_const(char *name)
{
    for (char *at = name; (at = strstr(at, "const")); at++)
        if (is_word_at(name, at, "const"))
            memset(at, ' ', strlen("const"));
}

gboolean cua_spelling_drop_templates(char *name)
{
    char *out = strchr(name, '<');
    if (!out)
        return FALSE;
    const gsize operator_size = strlen(OPERATOR);
    gboolean dropped = FALSE;
    int depth = 0;
    for (const char *in = out; *in; in++) {
        if (depth > 0) {
            depth += (*in == '<') - (*in == '>');
        } else if (*in != '<') {
            *out++ = *in;
        } else if (out >= name + operator_size &&
                   memcmp(out - operator_size, OPERATOR, operator_size) == 0) {
            *out++ = *in;
            /* Squeezed, operator< <int> differs from operator<< only by what follows. */
            if (in[1] == '<' && (!in[2] || strchr("<=(", in[2])))
                *out++ = *++in;
        } else {
            if (out >= name + 2 && out[-1] == ':' && out[-2] == ':')
                out -= 2; /* Rust's f::<T> */
            dropped = TRUE;
            depth = 1;
        }
    }
    *out = '\0';
    return dropped;
}

gboolean cua_spelling_has_parameters(const char *name)
{
    const char *last = strrchr(name, ')');
    return last && !strpbrk(last, ":>}") && !g_str_has_suffix(name, OPERATOR "()");
}

/* The length of "operator*=", "operator new[]" or "operator char const*" at `at`, or 0. */
static gsize operator_length(const char *name, const char *at)
{
    if (!is_word_at(name, at, OPERATOR))
        return 0;
    const char *sign = skip_blanks(at + strlen(OPERATOR));
    if (cua_is_identifier_char(*sign))
        return sign + strcspn(sign, "(<") - at;
    /* Longer ones first. The others hold no bracket or wildcard. */
    static const char *const signs[] = {"->*", "->", "<=>", "<<", ">>", "<", ">", "*", "[]"};
    for (gsize i = 0; i < G_N_ELEMENTS(signs); i++) {
        const char *wanted = signs[i], *end = sign;
        while (*wanted && *skip_blanks(end) == *wanted) {
            end = skip_blanks(end) + 1;
            wanted++;
        }
        if (!*wanted)
            return end - at;
    }
    return 0;
}

/* `before` is the last character before it that is no blank, or NUL. */
static gboolean is_wild_star(const char *star, char before, int depth)
{
    const char *after = skip_blanks(star + 1);
    if (!*after || !before)
        return TRUE;
    if (depth == 0) {
        /* The result type in "char* get<char>()" or "Node*& get<Node>()". */
        gboolean is_spaced = star[-1] == ' ' || star[strspn(star, "*&")] == ' ';
        return !is_spaced || before == ':';
    }
    /* It stands for whole arguments in f(*) and Vec<*>, but not in void (*)(int). */
    if (!strchr("(<,", before) || !strchr(")>,", *after))
        return FALSE;
    const char *rest = skip_blanks(after + 1);
    return !(before == '(' && *after == ')' && (*rest == '(' || *rest == '['));
}

/* The length of the character class at `at`, or 0. */
static gsize class_length(const char *at)
{
    const char *inside = skip_blanks(at + 1);
    if (*inside == ']' || g_str_has_prefix(inside, "clone"))
        return 0;
    const char *end = inside;
    while (*(end += strcspn(end, "[]")) == '[') {
        /* A named class, as in [[:digit:]] */
        end += 1 + strcspn(end + 1, "[]");
        if (*end++ != ']')
            return 0;
    }
    return *end ? end + 1 - at : 0;
}

static void append_literal(GString *glob, const char *text, gsize size)
{
    for (gsize i = 0; i < size; i++) {
        if (strchr("*?[\\", text[i]))
            g_string_append_c(glob, '\\');
        g_string_append_c(glob, text[i]);
    }
}

static gsize wildcard_length(const char *at, char before, int depth)
{
    if (*at == '*')
        return is_wild_star(at, before, depth);
    if (*at == '[')
        return depth == 0 && before != ')' ? class_length(at) : 0;
    return *at == '?' && depth == 0;
}

char *cua_spelling_glob(const char *name)
{
    if (!strpbrk(name, "*?["))
        return NULL;
    g_autoptr(GString) glob = g_string_new(NULL);
    gboolean is_glob = FALSE;
    int depth = 0;
    char before = '\0';
    gsize size;
    for (const char *at = name; *at; at += size) {
        if (g_ascii_isspace(*at)) {
            size = 1;
            continue;
        }
        if ((size = tag_length(at)))
            continue;
        if ((size = operator_length(name, at))) {
            append_literal(glob, at, size);
        } else if ((size = wildcard_length(at, before, depth))) {
            g_string_append_len(glob, at, (gssize)size);
            is_glob = TRUE;
        } else {
            append_literal(glob, at, size = 1);
            if (*at == '(' || *at == '<')
                depth++;
            else if (depth > 0 && (*at == ')' || (*at == '>' && before != '-')))
                depth--;
        }
        before = at[size - 1];
    }
    if (!is_glob)
        return NULL;
    cua_spelling_squeeze(glob->str);
    return g_strdup(glob->str);
}

char *cua_spelling_clue(const char *name)
{
    /* What a demangler writes without reading it in the symbol. */
    static const char invented[] =
        "operator new delete co_await std allocator basic_string basic_istream basic_ostream "
        "basic_iostream char_traits unsigned long short int bool void float double wchar_t char8_t "
        "char16_t char32_t __int128 __float128 _Float16 _Complex __vector const volatile restrict "
        "decltype nullptr auto noexcept true false anonymous namespace non virtual covariant "
        "return thunk TLS init wrapper function for transaction clone lambda unnamed type closure "
        "shim vtable impl dyn mut unsafe extern str usize isize u16 u32 u64 u128 i16 i32 i64 i128 "
        "f32 f64";
    enum { MIN_SIZE = 3 };
    const char *end = name + strcspn(name, "(<[{");
    g_autofree char *clue = NULL;
    for (const char *at = name; at < end; at++) {
        const char *start = at;
        while (cua_is_identifier_char(*at))
            at++;
        if (at - start < MIN_SIZE || g_ascii_isdigit(*start))
            continue;
        /* The last word is the function's own, and so the rarest. Rust encodes what is not ASCII.
         */
        g_autofree char *word = g_strndup(start, at - start);
        if (!strstr(invented, word) && g_str_is_ascii(word)) {
            g_free(clue);
            clue = g_steal_pointer(&word);
        }
    }
    return g_steal_pointer(&clue);
}
