"""The OpenSSL 3 provider: C over the library, and its build."""
