/* The page as one HTML document, put together from the files of analyzer/web/page.
 *
 * Its modules are data: URLs in an import map, so it needs no bundler and no second file. Its
 * content security policy lets it run no other script and reach nothing but its own server. */
#pragma once
#include <glib.h>
#include <jansson.h>

/* With `data` and `tile`, the page holds its recording; with two NULLs, it asks the server. */
GString *cua_web_page(const json_t *data, GBytes *tile);
