#!/bin/sh
# Spends 600 ms or more in the way that its first argument names.
case $1 in
sleep) for _ in 1 2 3; do sleep 0.2; done ;;
child) answer=$(sleep 0.6 && echo late) && [ "$answer" = late ] ;;
pipeline) sleep 0.6 | cat | wc -l ;;
background)
    sleep 0.6 &
    sleep 0.1 &
    wait
    ;;
polled)
    sleep 1.4 &
    while kill -0 $! 2>/dev/null; do sleep 0.25; done
    ;;
esac
