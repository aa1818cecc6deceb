/* A sink that hands every event to several others, in the order in which they were added. */
#pragma once
#include "format/event.h"

enum { CUA_TEE_MAX = 8 };

typedef struct {
    CuaSink sink;
    guint count;
    CuaSink *targets[CUA_TEE_MAX];
} CuaTee;

void cua_tee_init(CuaTee *tee);
void cua_tee_add(CuaTee *tee, CuaSink *target);
