#include <stdio.h>

int api_picked(int x), api_plain(int x);

int main(void)
{
    printf("%d\n", api_picked(1) + api_plain(2));
}
