/* usage: count_signals stay|leave
 * Prints how many SIGRTMIN came before SIGRTMAX, in its process group or in one of its own. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGRTMIN);
    sigaddset(&both, SIGRTMAX);
    sigprocmask(SIG_BLOCK, &both, NULL);
    if (argc != 2 || (strcmp(argv[1], "leave") == 0 && setpgid(0, 0) < 0))
        return 2;
    close(creat("started", 0600));
    int count = 0;
    for (int number; (number = sigwaitinfo(&both, NULL)) != SIGRTMAX;)
        count += number == SIGRTMIN;
    printf("%d\n", count);
}
