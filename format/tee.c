#include "format/tee.h"

static void put(CuaSink *sink, const CuaEvent *event)
{
    CuaTee *tee = (CuaTee *)sink;
    for (guint i = 0; i < tee->count; i++)
        tee->targets[i]->put(tee->targets[i], event);
}

static void flush(CuaSink *sink)
{
    CuaTee *tee = (CuaTee *)sink;
    for (guint i = 0; i < tee->count; i++)
        cua_sink_flush(tee->targets[i]);
}

void cua_tee_init(CuaTee *tee)
{
    *tee = (CuaTee){.sink = {put, flush}};
}

void cua_tee_add(CuaTee *tee, CuaSink *target)
{
    g_assert(tee->count < CUA_TEE_MAX);
    tee->targets[tee->count++] = target;
}
