/* A service that handles a message in 20 ms, and asks a configuration server each time.
 *
 *   service config               is that server. It prints its port, and leaves one request
 *                                unanswered whenever the file ./stall appears.
 *   service PORT [TIMEOUT_MS]    is the service. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int serve_config(void)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 16) ||
        getsockname(listener, (void *)&address, &size))
        return 1;
    dprintf(STDOUT_FILENO, "%d\n", ntohs(address.sin_port));
    int client = accept(listener, NULL, NULL);
    for (char byte; read(client, &byte, 1) == 1;) {
        if (unlink("stall") != 0 && write(client, &byte, 1) != 1)
            return 1;
    }
    return 0;
}

__attribute__((noipa)) int fetch_config(int server)
{
    char byte = '?';
    return write(server, &byte, 1) == 1 && recv(server, &byte, 1, 0) == 1;
}

__attribute__((noipa)) void handle_message(int server)
{
    if (!fetch_config(server))
        dprintf(STDOUT_FILENO, "timed out\n");
    usleep(20000);
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "config") == 0)
        return serve_config();
    struct sockaddr_in address = loopback((int)strtol(argv[1], NULL, 10));
    long timeout_ms = argc > 2 ? strtol(argv[2], NULL, 10) : 5000;
    struct timeval limit = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (void *)&address, sizeof address) ||
        setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit))
        return 1;
    dprintf(STDOUT_FILENO, "ready\n");
    for (;;)
        handle_message(server);
}
