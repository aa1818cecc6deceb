/* The births and deaths of tracees. */
#pragma once
#include "tracer/ptrace/tracee.h"

/* Takes a clone, fork or vfork event. Returns the child's first stop, to g_free(), if that has come
 * already and is yet to be handled. */
CuaStop *cua_family_born(CuaTracee *parent, guint64 time_ns);
/* Keeps the first stop of a task whose birth has not been reported. */
void cua_family_keep_stranger(CuaPtracer *ptracer, const CuaStop *stop);
/* A parent that is killed in mid-fork never reports. Takes in a task that has waited since before
 * `before_ns`, and returns its stop like cua_family_born(). */
CuaStop *cua_family_claim_stranger(CuaPtracer *ptracer, guint64 before_ns);
/* Starts to record a process that has a tracee. `parent` may be NULL. */
void cua_family_record_process(CuaPtracer *ptracer, CuaGroup *group, CuaProcess *parent,
                               CuaThread *parent_thread, guint64 time_ns);
/* Gives a recorded process the space of its image, once there is one. */
void cua_family_share_space(const CuaGroup *group);

void cua_family_exiting(CuaTracee *tracee, guint64 time_ns);
/* Takes the death of any task, traced or not. */
void cua_family_died(CuaPtracer *ptracer, const CuaStop *stop);
