#include "analyzer/notes.h"

#include "analyzer/text.h"

GPtrArray *cua_notes_list(const CuaNames *names, guint max_unseen)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    if (names->end.truncated)
        g_ptr_array_add(notes, g_strdup("The trace was cut off, so its last part is missing."));
    guint64 lost = names->end.lost_events;
    if (lost)
        g_ptr_array_add(notes,
                        g_strdup_printf("%s event%s lost, so counts and times may be too low.",
                                        cua_text_count(lost).text, lost == 1 ? " was" : "s were"));

    g_autoptr(GHashTable) said = g_hash_table_new(NULL, NULL);
    guint unseen = 0;
    for (guint i = 0; i < names->notes->len; i++) {
        const CuaNote *note = &g_array_index(names->notes, CuaNote, i);
        if (g_hash_table_add(said, (void *)note->text) &&
            (note->kind != CUA_NOTE_UNSEEN || ++unseen <= max_unseen))
            g_ptr_array_add(notes, g_strdup(note->text));
    }
    if (unseen > max_unseen)
        g_ptr_array_add(notes, g_strdup_printf("%s more could not be followed fully.",
                                               cua_text_count(unseen - max_unseen).text));
    return notes;
}
