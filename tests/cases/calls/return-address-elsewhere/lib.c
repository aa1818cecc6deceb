/* A tail call into another library, whose function names its caller by its return address. */
const char *log_caller(void);

const char *api_warn(void)
{
    return log_caller();
}
