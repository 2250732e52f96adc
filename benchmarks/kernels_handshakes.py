"""Full TLS 1.3 handshakes through memory. Prints how many the server does in a second of its CPU, and the client.

kernels_provider.py runs it, in the folder of a key and a certificate.
"""

import contextlib
import ssl
import time
from collections import Counter

HANDSHAKES = 500


def main() -> None:
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    server.load_cert_chain("certificate.pem", "key.pem")
    server.num_tickets = 0
    client.load_verify_locations("certificate.pem")
    seconds: Counter[str] = Counter()
    for _ in range(HANDSHAKES):
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        sides = {
            "client": client.wrap_bio(down, up, server_hostname="localhost"),
            "server": server.wrap_bio(up, down, server_side=True),
        }
        for name in ("client", "server") * 2:
            start = time.process_time()
            with contextlib.suppress(ssl.SSLWantReadError):
                sides[name].do_handshake()
            seconds[name] += time.process_time() - start
        assert [side.version() for side in sides.values()] == ["TLSv1.3"] * 2
    print(HANDSHAKES / seconds["server"], HANDSHAKES / seconds["client"])


if __name__ == "__main__":
    main()
