// SPDX-License-Identifier: MIT
//! Runs a command with the current directory as its workspace. If the sandbox stops it, asks
//! whether to run it again with what it lacked.
//!
//!     cargo run --manifest-path lib/bindings/rust/Cargo.toml --example approve -- touch ../x

use std::io::{self, Write};
use std::{env, process};

use sbx::{Manager, Policy, Request, Spec};

fn ask(request: &Request) -> bool {
    // Debug formatting escapes what the command chose.
    eprint!("Run {:?} with {:?}? [y/N] ", request.argv, request.grants);
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok() && answer.trim() == "y"
}

fn run() -> io::Result<i32> {
    let mut args = env::args_os().skip(1);
    let usage = || io::Error::new(io::ErrorKind::InvalidInput, "usage: approve COMMAND...");
    let program = args.next().ok_or_else(usage)?;

    let manager = Manager::builder(&Policy::new()?).approver(ask).build()?;
    let output = manager.run_escalating(Spec::new(program).args(args))?;
    io::stdout().write_all(output.stdout())?;
    io::stdout().flush()?;
    io::stderr().write_all(output.stderr())?;
    for denial in output.denials().iter().filter(|denial| !denial.routine) {
        eprintln!("denied: {} {:?}", denial.op, denial.target);
    }
    Ok(output.status())
}

fn main() {
    process::exit(run().unwrap_or_else(|error| {
        eprintln!("approve: {error}");
        125
    }));
}
