#define _GNU_SOURCE
#include <dlfcn.h>

const char *log_caller(void)
{
    Dl_info caller;
    return dladdr(__builtin_return_address(0), &caller) && caller.dli_sname ? caller.dli_sname
                                                                            : "?";
}
