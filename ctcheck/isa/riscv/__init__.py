"""RISC-V with 32-bit and with 64-bit words: IMAC, Zba, Zbb, Zbkb and Zicond."""
