// A fault becomes an exception, thrown on an alternate stack that lies above the probed call.
static volatile int reads;

extern "C" int api_read(const volatile int *address)
{
    reads = reads + 1;
    return *address;
}
