/* What a new segment has to be told of the stream so far: the run, the live processes and threads
 * with their open calls, the probes' costs, and what could not be seen.
 *
 * Memory follows the number of live tasks and of definitions, never the length of the stream. */
#pragma once
#include "format/segment.h"

typedef struct CuaCarry CuaCarry;

CuaCarry *cua_carry_new(void);
void cua_carry_free(CuaCarry *carry);

const CuaDefinitions *cua_carry_definitions(const CuaCarry *carry);
/* Takes the next record. Returns whether it is a definition, which segments fetch when they need.
 */
gboolean cua_carry_note(CuaCarry *carry, const CuaEvent *event);
/* Closes the open calls in `old` at its end, and begins `next` there with all that goes on. */
void cua_carry_over(const CuaCarry *carry, CuaSegment *old, CuaSegment *next);
/* Whether the waits and slices of every live thread have come in up to `time_ns`. */
gboolean cua_carry_is_reported(const CuaCarry *carry, guint64 time_ns);
/* When a live process began; 0 for any other. */
guint64 cua_carry_process_start_ns(const CuaCarry *carry, guint32 process);
