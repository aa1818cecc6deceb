"""Spends 600 ms in the way that its first argument names. The second is server.py's port."""

import asyncio
import concurrent.futures
import fcntl
import socket
import subprocess
import sys
import threading
import time


def compute():
    end = time.process_time() + 0.6
    while time.process_time() < end:
        sum(range(10000))


def ask():
    with socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as server:
        server.recv(1)


async def ask_later():
    reader, _ = await asyncio.open_connection("127.0.0.1", int(sys.argv[2]))
    await reader.read(1)


def in_pool(work):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        pool.submit(work).result()


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def with_patience(work):
    thread = threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        thread.join(0.23)


def lock():
    with open("data.lock", "w") as first, open("data.lock", "w") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        threading.Timer(0.6, first.close).start()
        fcntl.flock(second, fcntl.LOCK_EX)


{
    "sleep": lambda: time.sleep(0.6),
    "cpu": compute,
    "socket": ask,
    "async": lambda: asyncio.run(ask_later()),
    "pool": lambda: in_pool(ask),
    "worker": lambda: in_thread(compute),
    "patient": lambda: with_patience(ask),
    "lock": lock,
    "child": lambda: subprocess.run(["sleep", "0.6"], capture_output=True),
    "polled": lambda: subprocess.run(["sleep", "0.6"], timeout=60),
}[sys.argv[1]]()
