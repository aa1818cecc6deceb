#include <stdio.h>

const char *api_warn(void);

int main(void)
{
    for (int i = 0; i < 3; i++)
        puts(api_warn());
}
