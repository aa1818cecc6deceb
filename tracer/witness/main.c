/* The witness; see tracer/witness/witness.h. It starts with every signal blocked, and its standard
 * input is a socket. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "tracer/witness/question.h"

/* A signal that someone else sent to the witness alone says nothing, and is dropped. */
static char got(CuaWitnessQuestion question)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, question.signal);
    siginfo_t info;
    while (sigtimedwait(&only, &info, &(struct timespec){0}) > 0)
        if (info.si_pid == question.sender)
            return 1;
    return 0;
}

int main(void)
{
    closefrom(STDIN_FILENO + 1);
    CuaWitnessQuestion question;
    while (read(STDIN_FILENO, &question, sizeof question) == sizeof question &&
           write(STDIN_FILENO, &(char){got(question)}, 1) == 1)
        ;
    return 0;
}
