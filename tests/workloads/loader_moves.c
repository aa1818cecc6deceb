/* Loads ./libone.so and ./libtwo.so in the way that its argument names, and prints its calls. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void call(void *library, const char *name, int count)
{
    int (*function)(int) = library ? (int (*)(int))dlsym(library, name) : NULL;
    for (int i = 0; i < count; i++)
        if (!function || function(i) != 3 * i + 1)
            exit(1);
}

/* The loader puts each library where the one before it was. */
static void take_turns(void)
{
    for (int turn = 0; turn < 6; turn++) {
        void *library = dlopen(turn % 2 ? "./libtwo.so" : "./libone.so", RTLD_NOW);
        call(library, turn % 2 ? "api_two" : "api_one", turn % 2 ? 20 : 10);
        dlclose(library);
    }
    puts("api_one 30\napi_two 60");
}

static void use_namespaces(void)
{
    call(dlopen("./libone.so", RTLD_NOW), "api_one", 10);
    void *second = dlmopen(LM_ID_NEWLM, "./libone.so", RTLD_NOW);
    call(second, "api_one", 5);
    call(dlmopen(LM_ID_NEWLM, "./libtwo.so", RTLD_LAZY), "api_two", 7);
    dlclose(second);
    puts("api_one 15\napi_two 7");
}

static void delete_after_loading(void)
{
    void *library = dlopen("./libone.so", RTLD_NOW);
    unlink("libone.so");
    call(library, "api_one", 10);
    call(dlopen("./libtwo.so", RTLD_NOW), "api_two", 7);
    if (fork() == 0) {
        call(library, "api_one", 5);
        _exit(0);
    }
    wait(NULL);
    puts("api_one 15\napi_two 7");
}

/* The same path names another file the second time. */
static void replace_on_disk(void)
{
    void *library = dlopen("./libone.so", RTLD_NOW);
    call(library, "api_one", 10);
    dlclose(library);
    rename("libtwo.so", "libone.so");
    call(dlopen("./libone.so", RTLD_NOW), "api_two", 7);
    puts("api_one 10\napi_two 7");
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "turns") == 0)
        take_turns();
    else if (strcmp(way, "namespaces") == 0)
        use_namespaces();
    else if (strcmp(way, "delete") == 0)
        delete_after_loading();
    else if (strcmp(way, "replace") == 0)
        replace_on_disk();
    else
        return 2;
    return 0;
}
