/* The sanitizers' options for `make sanitize`.
 *
 * Findings go to files, where one shows even if its test expected a failure or hid stderr. The
 * limit on core files is left alone, since the traced program would inherit it. */
#ifndef FINDINGS
#define FINDINGS "."
#endif

const char *__asan_default_options(void)
{
    return "log_path='" FINDINGS "/asan':disable_coredump=0:allocator_may_return_null=1";
}

const char *__ubsan_default_options(void)
{
    return "log_path='" FINDINGS "/ubsan':disable_coredump=0:print_stacktrace=1";
}
