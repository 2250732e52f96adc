//! Links the static library that `ctcheck kernels build` made for the target's architecture.

use std::env::var;

fn main() {
    let arch = var("CARGO_CFG_TARGET_ARCH").unwrap();
    let is_64_bit_linux = var("CARGO_CFG_TARGET_OS").unwrap() == "linux"
        && var("CARGO_CFG_TARGET_POINTER_WIDTH").unwrap() == "64"
        && var("CARGO_CFG_TARGET_ENDIAN").unwrap() == "little";
    let folder = format!("{}/lib/{arch}", var("CARGO_MANIFEST_DIR").unwrap());
    assert!(
        is_64_bit_linux && std::path::Path::new(&folder).is_dir(),
        "ct25519 is built for x86-64 and AArch64 Linux, and not for {}",
        var("TARGET").unwrap()
    );
    println!("cargo:rerun-if-changed=lib");
    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=static=ct25519");
}
