/* The names and details that every export format gives to calls and items. */
#pragma once
#include "analyzer/export/walk.h"

static inline gboolean cua_call_has_details(const CuaCall *call)
{
    return call->arguments || (call->flags & ~CUA_CALL_RECURSIVE);
}

void cua_call_details(const CuaCall *call, CuaDetails *details);

/* These hand items to the walk's format. */
void cua_items_put_wait(CuaExportWalk *walk, const CuaExportLane *lane, const CuaWait *wait,
                        gboolean aside);
/* A process of a settled timeline, with its phases, threads and loads. */
void cua_items_put_process(CuaExportWalk *walk, const CuaTimelineProcess *process);
