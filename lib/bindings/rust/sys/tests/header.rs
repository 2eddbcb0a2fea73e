//! Holds the crate to sbx.h: the same names, and by the C compiler's word the same types and values.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

const CRATE: &str = include_str!("../src/lib.rs");

fn compile(option: &str, source: &str) -> Result<String, String> {
    let mut cc = Command::new("cc")
        .args(["-std=c11", "-I", env!("SBX_INCLUDE"), option, "-xc", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    write!(cc.stdin.take().unwrap(), "#include <sbx.h>\n{source}").unwrap();
    let output = cc.wait_with_output().unwrap();
    if output.status.success() {
        Ok(String::from_utf8(output.stdout).unwrap())
    } else {
        Err(String::from_utf8(output.stderr).unwrap())
    }
}

fn without_comments(text: &str) -> String {
    let code = text.lines().map(str::trim);
    code.filter(|line| !line.starts_with("//") && !line.starts_with('#'))
        .collect::<Vec<_>>()
        .join(" ")
}

fn names(text: &str) -> BTreeSet<String> {
    without_comments(text)
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("sbx_") || word.starts_with("SBX_"))
        .map(String::from)
        .collect()
}

fn c_type(rust: &str) -> String {
    let rust = rust.trim();
    if let Some(target) = rust.strip_prefix("*const ") {
        return c_type(target) + " const *";
    }
    if let Some(target) = rust.strip_prefix("*mut ") {
        return c_type(target) + " *";
    }
    if let Some(callback) = rust.strip_prefix("Option<") {
        return callback.replace('>', " *");
    }
    match rust {
        "" => "void",
        "c_uint" => "unsigned int",
        "usize" => "size_t",
        "i64" => "int64_t",
        "f64" => "double",
        other => other.trim_start_matches("c_"),
    }
    .into()
}

fn c_function(name: &str, signature: &str) -> String {
    let (parameters, result) = signature.split_once(')').unwrap();
    let mut types: Vec<_> = parameters
        .split(',')
        .filter_map(|parameter| Some(c_type(parameter.split_once(':')?.1)))
        .collect();
    if types.is_empty() {
        types.push("void".into());
    }
    let result = c_type(&result.replace("->", ""));
    format!("{result} {name}({});\n", types.join(", "))
}

/// C accepts a second declaration only if it agrees with the first.
fn redeclare(rust: &str) -> String {
    let assert = |claim: String| format!("_Static_assert({claim}, \"{claim}\");\n");
    let mut c = String::new();
    for item in without_comments(rust).split("pub ").skip(1) {
        let (kind, item) = item.split(';').next().unwrap().split_once(' ').unwrap();
        let (name, rest) = item.split_once(['(', ':', ' ']).unwrap();
        c += &match (kind, rest.split_once('(')) {
            ("fn", _) => c_function(name, rest),
            ("const", _) => assert(format!("{name} =={}", rest.split_once('=').unwrap().1)),
            ("type", Some((_, signature))) => format!("typedef {}", c_function(name, signature)),
            ("type", None) => assert(format!("sizeof({name}) == sizeof({})", c_type(&rest[1..]))),
            ("struct", _) => continue,
            _ => panic!("cannot check {kind} {name}"),
        };
    }
    c
}

#[test]
fn names_are_those_of_the_header() {
    let (header, ours) = (names(&compile("-E", "").unwrap()), names(CRATE));
    assert!(header.contains("sbx_run"));
    let different: Vec<_> = header.symmetric_difference(&ours).collect();
    assert!(different.is_empty(), "only on one side: {different:?}");
}

#[test]
fn types_and_values_are_those_of_the_header() {
    if let Err(complaint) = compile("-fsyntax-only", &redeclare(CRATE)) {
        panic!("{complaint}");
    }
}

#[test]
fn drift_is_noticed() {
    for (right, wrong, culprit) in [
        ("= -10;", "= -11;", "SBX_EAGAIN"),
        ("writable: bool", "writable: c_int", "sbx_spec_add_mount"),
        ("line: *const", "line: *mut", "sbx_logger"),
    ] {
        let drifted = redeclare(&CRATE.replace(right, wrong));
        let complaint = compile("-fsyntax-only", &drifted).unwrap_err();
        assert!(complaint.contains(culprit), "{complaint}");
    }
}
