/* Labels: what a bar says when it is drawn, hovered over or searched for.
 *
 * A bar carries only a number. A label is a call site, a frame of a stack, or a description that
 * any number of spans share. Each tile brings the labels that it uses, so the page never gets the
 * names of a whole trace at once. */
#pragma once
#include "analyzer/timeline/timeline.h"

typedef struct CuaLabels CuaLabels;

typedef enum { CUA_LABEL_SPAN, CUA_LABEL_SITE, CUA_LABEL_FRAME } CuaLabelKind;
enum { CUA_LABEL_KINDS = CUA_LABEL_FRAME + 1 };

CuaLabels *cua_labels_new(const CuaTimeline *timeline);
void cua_labels_free(CuaLabels *labels);

/* No label is 0. */
static inline guint32 cua_label_of_site(guint32 site)
{
    return site * CUA_LABEL_KINDS + CUA_LABEL_SITE;
}
/* `thread` says whose span it is where the row does not, and is NULL otherwise. */
guint32 cua_label_of_span(CuaLabels *labels, const CuaSpan *span, const CuaTimelineThread *thread);

/* A query is text to find in a name, target or site, in either case; or in double quotes, the
 * whole of one. The page has the same rule, for an exported file. */
gboolean cua_query_matches(const char *text, const char *query);
gboolean cua_label_matches(const CuaLabels *labels, guint32 label, const char *query);

/* Appends a JSON object of the labels in `used` (a set), and of the frames of their stacks. */
void cua_labels_write(CuaLabels *labels, GHashTable *used, GString *out);
