/* usage: scribbler SEED
 * A program with a wild pointer: it writes noise over the slots that it has put into cua's shared
 * memory, over and over, and goes on making calls. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"
#include "format/shm.h"

static CuaShm *find_segment(void)
{
    char line[512];
    CuaShm *shm = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "/SYSV"))
            shm = (CuaShm *)strtoul(line, NULL, 16);
    fclose(maps);
    return shm;
}

int main(int argc, char **argv)
{
    CuaShm *shm = find_segment();
    if (argc != 2 || !shm)
        return 2;
    srandom((unsigned)strtoul(argv[1], NULL, 10));
    for (int round = 0; round < 300; round++) {
        if (!steps_are_right(100))
            return 1;
        /* Only slots: noise in the ring's head would send this program's own writes astray. */
        uint32_t newest = shm->fresh_claimed - 1, head = (uint32_t)shm->rings[newest].ring.head;
        uint32_t begin = cua_stretch_at(newest, head).begin;
        uint8_t *place = (uint8_t *)shm + head - 1 - random() % 1024;
        if (place >= (uint8_t *)shm + begin)
            *place = (uint8_t)random();
    }
    puts("all right");
}
