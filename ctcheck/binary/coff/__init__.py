"""COFF objects and PE files, as Windows uses them."""
