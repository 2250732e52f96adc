"""ELF, as Linux, the BSDs and firmware use it."""
