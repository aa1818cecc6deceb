/* What the guest that records only waits has in place of the stub, its sites and its thunks. */
#include "preload/stub.h"

void cua_probes_start(void)
{
}

uintptr_t cua_real_return(uintptr_t address)
{
    return address;
}
