/* Requests that the thread waits for. Meanwhile it does what the tracer cannot do from outside. */
#pragma once
#include "preload/guest.h"

void cua_ask(CuaAsk verb, uint64_t a, uint64_t b);
