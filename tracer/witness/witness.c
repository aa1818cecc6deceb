#include "tracer/witness/witness.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer/locate.h"
#include "tracer/witness/question.h"

/* Only a witness that has been stopped takes this long. */
enum { ANSWER_MS = 2000 };

static gboolean started;
static pid_t witness_pid;
static volatile sig_atomic_t channel = -1;

static gboolean spawn(const char *path, int input)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    int failure = posix_spawn(&witness_pid, path, &actions, NULL,
                              (char *[]){"signal-witness", NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return !failure;
}

void cua_witness_start(void)
{
    if (started)
        return;
    started = TRUE;
    g_autofree char *path = cua_locate_own("signal-witness", NULL);
    int ends[2];
    if (!path || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    /* The witness inherits the mask, and no handler may run before it can be asked. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    if (spawn(path, ends[1]))
        channel = ends[0];
    else
        close(ends[0]);
    close(ends[1]);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void cua_witness_stop(void)
{
    int own_end = channel;
    channel = -1;
    if (own_end >= 0)
        close(own_end);
    /* If it has died and been reaped, its pid may be another's by now. */
    if (witness_pid && waitpid(witness_pid, NULL, WNOHANG) == 0 && kill(witness_pid, SIGKILL) == 0)
        waitpid(witness_pid, NULL, 0);
    witness_pid = 0;
}

gboolean cua_witness_got(const siginfo_t *info)
{
    CuaWitnessQuestion question = {info->si_signo, info->si_pid};
    char got_it = FALSE;
    if (channel < 0)
        return FALSE;
    if (send(channel, &question, sizeof question, MSG_NOSIGNAL) != sizeof question ||
        poll(&(struct pollfd){channel, POLLIN, 0}, 1, ANSWER_MS) != 1 ||
        read(channel, &got_it, 1) != 1) {
        /* A late answer would be taken for the next signal's. */
        close(channel);
        channel = -1;
    }
    return got_it;
}
