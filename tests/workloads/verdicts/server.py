"""A loopback server that takes 600 ms over each answer. It prints its port."""

import socket
import time

with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], flush=True)
    while True:
        peer, _ = listener.accept()
        with peer:
            time.sleep(0.6)
            peer.sendall(b"x")
