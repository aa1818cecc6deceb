/* Exceptions and thread cancellation that cross a thunk.
 *
 * libgcc and LLVM's libunwind tell frames apart by the stack pointer, which a thunk shares with its
 * caller. If that caller catches, they would take the thunk for the handler's frame and abort. So
 * while they search for the handler we put the real return address back, and their second pass
 * meets no thunk. The call ends then.
 *
 * The unwinder may be linked statically or loaded later, so we cannot call its _Unwind_GetCFA.
 * Instead we know where each of the three keeps the frame's registers in its context. */
#include <unwind.h>

#include "preload/sites.h"

enum {
    LIBGCC_RETURN_LOCATION = 16,
    LIBGCC_STACK = 18,
    LIBGCC_PC = 19,
    LLVM_STACK = 9,
    LLVM_PC = 18,
    NONGNU_STACK = 2,
    NONGNU_PC = 3,
};

static uintptr_t *return_slot(const uintptr_t *context, int stack, int pc)
{
    if (!cua_is_thunk(context[pc]) || context[stack] <= (uintptr_t)&context)
        return NULL;
    uintptr_t *slot = (uintptr_t *)context[stack] - 1;
    return *slot == context[pc] ? slot : NULL;
}

_Unwind_Reason_Code cua_thunk_personality(int version, _Unwind_Action actions,
                                          _Unwind_Exception_Class class,
                                          struct _Unwind_Exception *exception,
                                          struct _Unwind_Context *opaque)
{
    (void)version, (void)class, (void)exception;
    uintptr_t *context = (uintptr_t *)opaque, *slot;
    bool searching = actions & _UA_SEARCH_PHASE;
    if (cua_is_thunk(context[LIBGCC_PC])) {
        slot = return_slot(context, LIBGCC_STACK, LIBGCC_PC);
        /* It is about to read the thunk's address from the slot once more. */
        if (slot && searching)
            context[LIBGCC_RETURN_LOCATION] = (uintptr_t)&context[LIBGCC_PC];
    } else if (cua_is_thunk(context[NONGNU_PC]) && !cua_is_thunk(context[LLVM_PC])) {
        /* It tells frames apart by their address, so the thunk can stay. */
        slot = searching ? NULL : return_slot(context, NONGNU_STACK, NONGNU_PC);
    } else {
        slot = return_slot(context, LLVM_STACK, LLVM_PC);
    }
    if (slot) {
        if (searching)
            *slot = cua_real_return(*slot);
        cua_probe_returned(slot, 0);
    }
    return _URC_CONTINUE_UNWIND;
}
