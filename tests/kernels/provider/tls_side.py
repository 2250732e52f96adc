"""One side of a TLS 1.3 connection by Python's `ssl`, in the certificate's folder: `server`, or `client PORT`."""

import socket
import ssl
import sys

is_server = sys.argv[1] == "server"
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
context.minimum_version = ssl.TLSVersion.TLSv1_3
if is_server:
    context.load_cert_chain("certificate.pem", "key.pem")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sys.stdout.write(f"ACCEPT 127.0.0.1:{listener.getsockname()[1]}\n")
        sys.stdout.flush()
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            connection.recv(100)
            connection.sendall(b"HTTP/1.0 200 ok\r\n\r\n")
            connection.unwrap()
else:
    context.load_verify_locations("certificate.pem")
    plain = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    with context.wrap_socket(plain, server_hostname="localhost") as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        sys.stdout.write(connection.makefile().read())
