/* usage: requests COUNT
 *
 * A client and its forked server trade COUNT requests and replies over TCP on loopback. */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char message[128];

static void serve(int listener)
{
    int client = accept(listener, NULL, NULL);
    ssize_t size;
    while ((size = read(client, message, sizeof message)) > 0)
        if (write(client, message, size) != size)
            err(1, "reply");
}

static void ask(const struct sockaddr_in *address, long count)
{
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (const struct sockaddr *)address, sizeof *address) < 0)
        err(1, "connect");
    for (long i = 0; i < count; i++)
        if (write(server, message, sizeof message) != sizeof message ||
            recv(server, message, sizeof message, MSG_WAITALL) != sizeof message)
            err(1, "request");
    close(server);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        err(1, "listen");
    pid_t server = fork();
    if (server < 0)
        err(1, "fork");
    if (server == 0) {
        serve(listener);
        return 0;
    }
    ask(&address, atol(argv[1]));
    wait(NULL);
}
