/* Leaves a child behind that is inside a probed call when the command ends, with another thread
 * calling all the time. The child ends once ./go exists, and says whether its results were right.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static volatile int wrong;

__attribute__((noipa)) int api_step(int x)
{
    return x + 1;
}

__attribute__((noipa)) int api_linger(int ready)
{
    close(ready);
    while (access("go", F_OK) != 0)
        usleep(1000);
    return 42;
}

static void *keep_calling(void *unused)
{
    for (int i = 0;; i = (i + 1) % 1000)
        wrong |= api_step(i) != i + 1;
    return unused;
}

int main(void)
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0)
        return 1;
    if (fork() != 0) {
        close(ends[1]);
        return (int)read(ends[0], &byte, 1);
    }
    pthread_create(&(pthread_t){0}, NULL, keep_calling, NULL);
    wrong |= api_linger(ends[1]) != 42;
    puts(wrong ? "wrong" : "all right");
    return 0;
}
