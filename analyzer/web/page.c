#include "analyzer/web/page.h"

#include <string.h>

/* The assembler brings the files in. Each is its name and its text, both ending in a NUL; an
 * empty name ends the list. */
#define MODULES                                                                                    \
    "main.js, dom.js, words.js, tile.js, source.js, run.js, rows.js, state.js, palette.js, "       \
    "painter.js, scenery.js, timeline.js, tree.js, gestures.js, reveal.js, overview.js, "          \
    "search.js, "                                                                                  \
    "header.js, table.js, rankings.js, details.js, diff.js, panels.js"
__asm__(".pushsection .rodata\n"
        ".globl cua_page_files\n"
        ".hidden cua_page_files\n"
        "cua_page_files:\n"
        ".irp name, body.html, style.css, " MODULES "\n"
        ".asciz \"\\name\"\n"
        ".incbin \"analyzer/web/page/\\name\"\n"
        ".byte 0\n"
        ".endr\n"
        ".byte 0\n"
        ".popsection");
extern const char cua_page_files[];

static const char *next_string(const char *text)
{
    return text + strlen(text) + 1;
}

static const char *text_of(const char *wanted)
{
    const char *name = cua_page_files;
    while (!g_str_equal(name, wanted))
        name = next_string(next_string(name));
    return next_string(name);
}

static void append_base64(GString *out, const void *bytes, gsize size)
{
    g_autofree char *text = g_base64_encode(bytes, size);
    g_string_append(out, text);
}

static void append_import_map(GString *out)
{
    const char *separator = "";
    g_string_append(out, "{\"imports\":{");
    for (const char *name = cua_page_files; *name; name = next_string(next_string(name))) {
        if (!g_str_has_suffix(name, ".js"))
            continue;
        g_string_append_printf(out, "%s\n\"cua/%s\":\"data:text/javascript;base64,", separator,
                               name);
        append_base64(out, next_string(name), strlen(next_string(name)));
        g_string_append_c(out, '"');
        separator = ",";
    }
    g_string_append(out, "}}");
}

/* In JSON a '<' occurs only inside a string. Without any, no text can end the script element. */
static int append_json_piece(const char *piece, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (piece[i] == '<')
            g_string_append(out, "\\u003c");
        else
            g_string_append_c((GString *)out, piece[i]);
    }
    return 0;
}

static GString *make_payload(const json_t *data, GBytes *tile)
{
    GString *out = g_string_new(NULL);
    if (!data)
        return out;
    g_string_append(out, "<script type=\"application/json\" id=\"data\">");
    json_dump_callback(data, append_json_piece, out, JSON_COMPACT);
    g_string_append(out, "</script>\n<script type=\"text/plain\" id=\"tile\">");
    append_base64(out, g_bytes_get_data(tile, NULL), g_bytes_get_size(tile));
    g_string_append(out, "</script>\n");
    return out;
}

GString *cua_web_page(const json_t *data, GBytes *tile)
{
    g_autoptr(GString) payload = make_payload(data, tile);
    /* No trace can hold the hash of itself, and exports stay reproducible. */
    g_autofree char *nonce =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, payload->str, (gssize)payload->len);

    GString *out = g_string_new(NULL);
    g_string_append_printf(
        out,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "script-src 'nonce-%s'; style-src 'nonce-%s'; img-src data:; connect-src %s; "
        "base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>cua</title>\n<link rel=\"icon\" href=\"data:,\">\n"
        "<style nonce=\"%s\">\n%s</style>\n%s<script type=\"importmap\" nonce=\"%s\">",
        nonce, nonce, data ? "'none'" : "'self'", nonce, text_of("style.css"), text_of("body.html"),
        nonce);
    append_import_map(out);
    g_string_append(out, "</script>\n");
    g_string_append_len(out, payload->str, (gssize)payload->len);
    g_string_append_printf(
        out, "<script type=\"module\" nonce=\"%s\">import \"cua/main.js\";</script>\n</html>\n",
        nonce);
    return out;
}
