/* Does what each line of its input says, and answers with a line.
 *
 *   call N        calls api_version N times, and prints what it returns
 *   open PATH     opens a library and calls its plugin_work 5 times
 *   fork N        has a child call api_version N times
 *   leave         ends the main thread; another goes on reading
 *   filter        forbids itself mmap with execute permission, on pain of death
 *   exit N */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int api_version(void);

static int call(int count)
{
    int version = 0;
    while (count--)
        version = api_version();
    return version;
}

static int open_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    int (*work)(int) = plugin ? (int (*)(int))dlsym(plugin, "plugin_work") : NULL;
    int sum = 0;
    for (int i = 0; work && i < 5; i++)
        sum = work(sum);
    return sum;
}

static int call_in_child(int count)
{
    int status;
    if (fork() == 0)
        _exit(call(count));
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int forbid_code(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

static void *obey(void *greeting)
{
    dprintf(STDOUT_FILENO, "%s\n", (const char *)greeting);
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        const char *operand = line + strcspn(line, " ") + (strchr(line, ' ') != NULL);
        int number = (int)strtol(operand, NULL, 10);
        if (strncmp(line, "exit", 4) == 0)
            exit(number);
        if (strcmp(line, "leave") == 0) {
            pthread_create(&(pthread_t){0}, NULL, obey, "0");
            pthread_exit(NULL);
        }
        dprintf(STDOUT_FILENO, "%d\n",
                strncmp(line, "call", 4) == 0   ? call(number)
                : strncmp(line, "open", 4) == 0 ? open_plugin(operand)
                : strncmp(line, "fork", 4) == 0 ? call_in_child(number)
                                                : forbid_code());
    }
    exit(0);
}

int main(void)
{
    obey("ready");
}
