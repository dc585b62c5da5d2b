//! How the command is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-linux-gnu") {
        // At a fixed address, since relocating its tables would take longer than a small run.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    } else if target.ends_with("-windows-msvc") {
        // With a stack as large as on Linux, and not of 1 MB.
        println!("cargo::rustc-link-arg-bins=/STACK:8388608");
    }
}
