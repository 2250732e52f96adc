"""The Rust crate: its written sources, and the parts that follow from the catalog."""
