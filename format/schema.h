/* Every record of format/event.h, described once, as a table of fields.
 *
 * The binary codec, the JSON codec, validation, merging and copying all walk these tables, so a
 * new field is a struct member and one row. */
#pragma once
#include "format/event.h"

typedef enum {
    CUA_FIELD_U32,
    CUA_FIELD_BOOLEAN,   /* guint32 */
    CUA_FIELD_CHOICE,    /* guint32, an index into `choices` */
    CUA_FIELD_ID,        /* guint32, which the record defines in `space` */
    CUA_FIELD_REFERENCE, /* guint32, an id in `space` */
    CUA_FIELD_U64,
    CUA_FIELD_INSTANT,    /* guint64 */
    CUA_FIELD_DURATION,   /* guint64 */
    CUA_FIELD_TEXT,       /* const char * */
    CUA_FIELD_TEXTS,      /* CuaStrings */
    CUA_FIELD_NUMBERS,    /* CuaIds */
    CUA_FIELD_REFERENCES, /* CuaIds, in `space` */
    CUA_FIELD_CATEGORIES, /* guint64[CUA_CATEGORY_COUNT] */
} CuaFieldType;

typedef enum {
    CUA_SPACE_PROCESS,
    CUA_SPACE_THREAD,
    CUA_SPACE_MODULE,
    CUA_SPACE_FRAME,
    CUA_SPACE_FUNCTION,
    CUA_SPACE_SITE,
    CUA_SPACE_COUNT
} CuaIdSpace;

typedef enum {
    CUA_REFERENCE_OPTIONAL, /* may be 0 */
    CUA_REFERENCE_REQUIRED,
    CUA_REFERENCE_OWNER, /* the thread or process that the record belongs to, not yet ended */
} CuaReferenceRule;

typedef struct {
    const char *name; /* NULL ends a table */
    guint offset;     /* in CuaEvent */
    CuaFieldType type;
    CuaIdSpace space;
    CuaReferenceRule rule;
    const char *const *choices; /* NULL-terminated */
} CuaField;

typedef struct {
    const char *name;
    const CuaField *fields; /* the steps of CALLS are no field; see cua_step_schemas */
} CuaRecordSchema;

extern const CuaRecordSchema cua_record_schemas[CUA_EVENT_KIND_COUNT];
extern const char *const cua_phase_names[CUA_PHASE_COUNT + 1];

enum { CUA_STEP_KIND_COUNT = CUA_STEP_FOLDED + 1 };

typedef struct {
    char letter; /* in JSON */
    gboolean has_site;
    gboolean has_time;
} CuaStepSchema;

extern const CuaStepSchema cua_step_schemas[CUA_STEP_KIND_COUNT];

#define CUA_FOR_FIELDS(field, kind)                                                                \
    for (const CuaField *field = cua_record_schemas[kind].fields; (field)->name; (field)++)
#define CUA_FIELD(type, event, field) G_STRUCT_MEMBER(type, event, (field)->offset)

/* The value of a field of one of the number types, CUA_FIELD_U32 to CUA_FIELD_DURATION. */
static inline guint64 cua_field_number(const CuaEvent *event, const CuaField *field)
{
    if (field->type < CUA_FIELD_U64)
        return CUA_FIELD(guint32, event, field);
    return CUA_FIELD(guint64, event, field);
}

/* Returns whether the field is wide enough for `value`. */
gboolean cua_field_set_number(CuaEvent *event, const CuaField *field, guint64 value);

/* The field in which a kind of record defines an id, or NULL. */
const CuaField *cua_schema_id_field(CuaEventKind kind);

/* How many of the steps go into a batch of about `limit`, without parting a step from its DETAIL
 * and STACK steps. */
guint32 cua_steps_batch_length(const CuaStep *steps, guint32 count, guint32 limit);

/* A record of zeros and empty texts. */
void cua_event_init(CuaEvent *event, CuaEventKind kind);

/* A copy that owns everything it points to. */
CuaEvent *cua_event_copy(const CuaEvent *event);
void cua_event_free(CuaEvent *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CuaEvent, cua_event_free)
