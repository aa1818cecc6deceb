#include <unistd.h>

int main(int argc, char **argv)
{
    return argc < 2 || execv(argv[1], argv + 1);
}
