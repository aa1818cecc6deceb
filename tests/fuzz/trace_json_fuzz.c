/* Feeds the reader whole files: JSON traces, and the framing of binary ones. */
#include "tests/fuzz/trace_checks.h"

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t size)
{
    check_trace(bytes, size);
    return 0;
}
