/* Builds a library from assembly, loads it, and installs plans in it with gates that count. */
#pragma once
#include "tracer/plan/plan.h"

typedef struct {
    CuaElf *elf;
    CuaPlanner *planner;
    void *handle;
    guint64 bias;
} PlanBench;

/* `flags` are for the compiler driver. */
PlanBench *plan_bench_new(const char *assembly, const char *flags);
void plan_bench_free(PlanBench *bench);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlanBench, plan_bench_free)

/* A name that begins with '@' is that of an import. */
CuaPlanTarget plan_bench_target(CuaElf *elf, const char *name);
/* Sets the sizes in `options`. */
CuaPlan *plan_bench_plan(CuaPlanner *planner, const CuaPlanTarget *targets, gsize count,
                         CuaPlanOptions options);
/* Returns the counter of each target. The plan stays installed for the life of the bench. */
const guint64 *plan_bench_install(PlanBench *bench, const CuaPlan *plan, gsize count);
