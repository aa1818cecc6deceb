#include <stdio.h>

void api_configure(void);
int api_work(int x);

int main(void)
{
    api_configure();
    int sum = 0;
    for (int i = 0; i < 100; i++)
        sum += api_work(i);
    printf("%d\n", sum);
}
