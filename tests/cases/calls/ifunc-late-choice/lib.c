/* A lazily bound IFUNC whose resolver picks by what the program has set up by then. */
static int wants_double;

void api_configure(void)
{
    wants_double = 1;
}

static int add_one(int x)
{
    return x + 1001;
}

static int twice(int x)
{
    return x * 2 + 1000;
}

static int (*choose(void))(int)
{
    return wants_double ? twice : add_one;
}

int api_work(int x) __attribute__((ifunc("choose")));
