/* Exceptions and thread cancellation that cross a thunk.
 *
 * libgcc and LLVM's libunwind tell frames apart by the stack pointer, which a thunk shares with its
 * caller; if that caller catches, they would take the thunk for the handler's frame and abort.
 * libunwind.so.8 would write the handler's address over our table of return addresses. So while
 * they search for the handler we put the real return address back, and their second pass meets no
 * thunk. The call ends then.
 *
 * The unwinder may be linked statically or loaded later, so we cannot call its _Unwind_GetCFA.
 * Instead we know where each of the three keeps a frame's registers in its context. */
#include <unwind.h>

#include "preload/sites.h"

/* In words. */
typedef struct {
    int stack;
    int pc;
    int locations_end; /* before this, it keeps where each register was saved */
} Layout;

static const Layout layouts[] = {
    {18, 19, 17}, /* libgcc */
    {9, 18, 0},   /* LLVM */
    {2, 3, 42},   /* libunwind.so.8 */
};

static void unhook(uintptr_t *context, const Layout *layout, uintptr_t *slot)
{
    /* The unwinder is about to read the thunk's address from the slot once more. */
    for (int i = 0; i < layout->locations_end; i++)
        if (context[i] == (uintptr_t)slot)
            context[i] = (uintptr_t)&context[layout->pc];
    *slot = cua_real_return(*slot);
}

_Unwind_Reason_Code cua_thunk_personality(int version, _Unwind_Action actions,
                                          _Unwind_Exception_Class class,
                                          struct _Unwind_Exception *exception,
                                          struct _Unwind_Context *opaque)
{
    (void)version, (void)class, (void)exception;
    uintptr_t *context = (uintptr_t *)opaque;
    for (const Layout *layout = layouts; layout < layouts + sizeof layouts / sizeof *layouts;
         layout++) {
        uintptr_t *slot = (uintptr_t *)context[layout->stack] - 1;
        if (!cua_is_thunk(context[layout->pc]) || *slot != context[layout->pc])
            continue;
        if (actions & _UA_SEARCH_PHASE)
            unhook(context, layout, slot);
        cua_probe_returned(slot, 0);
        break;
    }
    return _URC_CONTINUE_UNWIND;
}
