"""usage: suspend.py SIGNAL job|leader COMMAND...

Stops COMMAND's process group, or only its first process, for a second. COMMAND must print a line
when it is ready, and end when its input does."""

import os
import signal
import subprocess
import sys
import time

send = os.killpg if sys.argv[2] == "job" else os.kill
with subprocess.Popen(sys.argv[3:], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                      process_group=0) as job:
    job.stdout.readline()
    time.sleep(0.1)
    send(job.pid, signal.Signals[sys.argv[1]])
    os.waitid(os.P_PID, job.pid, os.WSTOPPED)
    time.sleep(1)
    send(job.pid, signal.SIGCONT)
    time.sleep(0.1)
sys.exit(job.returncode)
