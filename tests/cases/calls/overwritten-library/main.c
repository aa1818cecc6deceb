#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int use(const char *copy, const char *name)
{
    void *plugin = system(copy) ? NULL : dlopen("./plugin.so", RTLD_NOW);
    if (!plugin)
        exit(1);
    int result = ((int (*)(int))dlsym(plugin, name))(1);
    dlclose(plugin);
    return result;
}

int main(void)
{
    printf("%d\n", use("cat large.so >plugin.so", "api_large"));
    printf("%d\n", use("cat small.so >plugin.so", "api_small"));
    return truncate("plugin.so", 0);
}
