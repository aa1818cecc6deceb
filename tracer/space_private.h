/* The inside of a CuaSpace, shared by tracer/space.c, which knows the modules, and
 * tracer/install.c, which puts probes into one. */
#pragma once
#include "tracer/space.h"

typedef struct {
    const CuaProbeSet *set;
    guint64 area;
    gboolean has_traps;
} CuaInstall;

/* A module's installs are never changed in place, so copies of a space share the array. */
typedef struct {
    CuaFile *file;
    guint64 bias;
    guint64 start;
    guint64 end;
    guint64 inode;
    gboolean is_main;
    GArray *installs; /* CuaInstall; NULL if none */
} CuaLoaded;

struct CuaSpace {
    CuaSession *session;
    int references;
    pid_t pid;
    int memory; /* /proc/PID/mem, or -1 */
    guint64 stub;
    gboolean has_straight_gates;
    GArray *modules; /* CuaLoaded, by address */
};

/* Maps an area for `wants` (CuaWant) near the module, and patches the module to use it. */
void cua_install(CuaSpace *space, CuaDriver *driver, CuaMaps *maps, CuaLoaded *module,
                 const GArray *wants);
void cua_uninstall(CuaSpace *space, const CuaLoaded *module, const CuaInstall *install);
void cua_install_switch_gates(CuaSpace *space, const CuaInstall *install, gboolean straight);
