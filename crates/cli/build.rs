//! How the command is linked.

/// As on Linux, where Windows would give the main thread 1 or 2 MB.
const STACK_BYTES: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-env-changed=TARGET");
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-linux-gnu") {
        // At a fixed address, since relocating its tables would take longer than a small run.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        if target.starts_with("x86_64") {
            // With its own unwinder, it starts with one library less to load.
            println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
        }
    } else if target.ends_with("-windows-msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{STACK_BYTES}");
    } else if target.contains("-windows-") {
        println!("cargo::rustc-link-arg-bins=-Wl,--stack,{STACK_BYTES}");
    }
}
