#!/bin/sh
# usage: crowd.sh COUNT
# Three loops that each run /bin/true COUNT times. The parent, which is cua, is made to give way to
# them, so it is interrupted in the midst of its turns.
renice $(($(nice) + 10)) -p "$PPID"
for _ in 1 2 3; do
    (
        i=0
        while [ $((i += 1)) -le "$1" ]; do /bin/true; done
    ) &
done
wait
