/* A made-up stream of calls, for testing what consumes one.
 *
 * It has one process (pid 100) with threads 1 to 3 (tids 101 to 103), and a function for each
 * letter from a to z in libx.so. Site n calls the nth of them from demo's main. */
#pragma once
#include "analyzer/calls/stats.h"
#include "format/tee.h"

enum { RIG_THREADS = 3, RIG_FUNCTIONS = 26 };

/* Names and stats behind one sink; add other sinks to the tee. */
typedef struct {
    CuaTee tee;
    CuaNames *names;
    CuaStats *stats;
    CuaRanking *ranking;
} CallRig;

void rig_init(CallRig *rig, const CuaFilter *filter, CuaGrouping grouping);
void rig_clear(CallRig *rig);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallRig, rig_clear)

/* The ranking by total time, as of now. */
CuaRanking *rig_rank(CallRig *rig);
/* The row of a function in a fresh ranking. */
const CuaApi *rig_api(CallRig *rig, const char *symbol);

void rig_begin(CuaSink *sink);
void rig_end(CuaSink *sink, guint64 end_ns);
/* Sends steps, a word each: a@5 enters a at 5 ns, a!5 counts it, a^5 resumes it, )5 returns,
 * ]5 leaves, s5 is a stall, =5 a detail and #5 a stack. */
void rig_play(CuaSink *sink, guint32 thread, const char *script);
