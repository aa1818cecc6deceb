/* Interleaves the threads of a stream by time, for lines that people read from top to bottom.
 *
 * A recorder sends each thread's steps in batches, so a call can arrive before one that caused it.
 * This holds steps, execs and ends back until the next flush, and sorts them. A program that makes
 * more calls in that time than anyone would read gets them passed on as they came. What is held
 * back loses its strings. */
#pragma once
#include "format/event.h"

typedef struct CuaInOrder CuaInOrder;

CuaInOrder *cua_in_order_new(CuaSink *out);
void cua_in_order_free(CuaInOrder *order);
CuaSink *cua_in_order_sink(CuaInOrder *order);
