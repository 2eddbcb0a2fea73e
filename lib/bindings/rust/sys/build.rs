//! Finds libsbx with pkg-config. The program is called directly, and not through the crate of that
//! name, so that a cargo which cannot reach a registry still builds the binding.

use std::env;
use std::process::{exit, Command};

fn pkg_config(option: &str) -> Result<String, String> {
    let program = env::var_os("PKG_CONFIG").unwrap_or_else(|| "pkg-config".into());
    let wanted = concat!("libsbx >= ", env!("CARGO_PKG_VERSION"));
    let output = Command::new(&program)
        .args(["--print-errors", option, wanted])
        .output()
        .map_err(|error| format!("cannot run {program:?}: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    String::from_utf8(output.stdout).map_err(|error| error.to_string())
}

/// Splits at white space, unless a backslash escapes it.
fn words(flags: &str) -> Vec<String> {
    let mut words = vec![Vec::new()];
    let mut bytes = flags.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, words.last_mut()) {
            (b'\\', Some(word)) => word.extend(bytes.next()),
            (_, Some(word)) if !byte.is_ascii_whitespace() => word.push(byte),
            _ => words.push(Vec::new()),
        }
    }
    let text = words.iter().map(|word| String::from_utf8_lossy(word));
    text.map(String::from).collect()
}

fn link() -> Result<(), String> {
    for flag in words(&pkg_config("--libs")?) {
        if let Some(folder) = flag.strip_prefix("-L") {
            println!("cargo:rustc-link-search=native={folder}");
        } else if let Some(library) = flag.strip_prefix("-l") {
            println!("cargo:rustc-link-lib={library}");
        }
    }
    let include = pkg_config("--variable=includedir")?;
    println!("cargo:include={}", include.trim());
    println!("cargo:rustc-env=SBX_INCLUDE={}", include.trim());
    Ok(())
}

fn main() {
    for suffix in ["", "_PATH", "_LIBDIR", "_SYSROOT_DIR"] {
        println!("cargo:rerun-if-env-changed=PKG_CONFIG{suffix}");
    }
    if let Err(cause) = link() {
        eprintln!("{cause}\nInstall libsbx, or add the folder of libsbx.pc to PKG_CONFIG_PATH.");
        exit(1);
    }
}
