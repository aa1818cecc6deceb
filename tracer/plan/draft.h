/* A plan in the making: the decisions, before any byte of new code is written.
 *
 * A *move* takes whole instructions out of the text and puts a jump or a trap over their first
 * bytes. A *redirect* turns one instruction that stays towards the area: a branch into moved code,
 * or a call through a GOT slot. An *island* is room for a long jump within reach of a short one. */
#pragma once
#include "tracer/plan/plan.h"
#include "tracer/plan/references.h"
#include "tracer/plan/walk.h"

typedef struct {
    CuaRange range; /* empty if the target is not moved */
    guint width;    /* of the patch: a jump, a short jump or a trap */
    guint64 island; /* for a short jump */
    gboolean has_labels;
} CuaMove;

typedef enum {
    CUA_REDIRECT_MOVED, /* only its copy runs */
    CUA_REDIRECT_IN_PLACE,
    CUA_REDIRECT_ISLAND,
    CUA_REDIRECT_TRAP,
} CuaRedirectWay;

typedef struct {
    CuaInstruction instruction;
    CuaRedirectWay way;
    guint64 island;
    guint32 target;
} CuaRedirect;

/* One target of the plan. */
typedef struct {
    guint32 index;
    guint64 address;
    guint64 first; /* where the patch goes: after any endbr64 */
    guint64 limit; /* the start of the next function */
    gboolean has_landing_pads;
    CuaWalk walk;
    CuaMove move;
} CuaEntry;

/* Instructions that are moved only to make room for an island behind the jump that replaces them.
 */
typedef struct {
    CuaRange range;
    guint32 target;
} CuaDetour;

/* See bypass.h. */
typedef struct {
    guint64 slot;
    guint64 stub; /* the PLT entry that jumps through it, or 0 */
    guint64 end;  /* of the instructions that it copies: at least the moved ones */
    guint32 target;
} CuaShortcut;

typedef struct {
    CuaCode *code;
    CuaReferences *references;
    CuaPlanStyle style;
    CuaMarks foreign;  /* bytes that plans beside this one have taken */
    CuaMarks taken;    /* those, and this plan's moves and islands */
    CuaMarks turned;   /* the last byte of each redirected instruction */
    GArray *claims;    /* of CuaRange: all that this plan relies on having to itself */
    GArray *redirects; /* of CuaRedirect */
    GArray *detours;   /* of CuaDetour */
    GArray *shortcuts; /* of CuaShortcut */
} CuaDraft;

static inline void cua_draft_take(CuaDraft *draft, CuaRange range)
{
    cua_marks_add_range(&draft->taken, range);
    g_array_append_val(draft->claims, range);
}

static inline gboolean cua_draft_can_redirect(const CuaDraft *draft, const CuaInstruction *site)
{
    CuaRange bytes = {site->address, site->end};
    return !cua_marks_has_any(&draft->foreign, bytes) && !cua_marks_has_any(&draft->turned, bytes);
}

static inline void cua_draft_redirect(CuaDraft *draft, const CuaRedirect *redirect)
{
    const CuaInstruction *instruction = &redirect->instruction;
    cua_marks_add(&draft->turned, instruction->end - 1);
    g_array_append_vals(draft->claims, &(CuaRange){instruction->address, instruction->end}, 1);
    g_array_append_vals(draft->redirects, redirect, 1);
}
