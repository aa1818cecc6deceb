/* cua-lt. */
#include <locale.h>

#include "cli/lt.h"

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    return cua_command_main(&cua_command_lt, argc, argv);
}
