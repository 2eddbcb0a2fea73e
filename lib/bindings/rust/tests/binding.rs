use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, panic, thread};

use sbx::*;

const UNCONFINED: &str = "backend: none";

/// A workspace, and beside it a folder that commands may not write.
struct Scratch(PathBuf);

impl Scratch {
    fn new() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("sbx-rust-{}-{}", process::id(), NEXT.fetch_add(1, SeqCst));
        let root = env::temp_dir().canonicalize().unwrap().join(name);
        for folder in ["", "work", "outside"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        Self(root)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn policy(&self, text: &str) -> Policy {
        let mut policy: Policy = text.parse().unwrap();
        policy.set("workspace", self.path("work")).unwrap();
        if text != UNCONFINED {
            policy.set("tmp", "none").unwrap();
        }
        policy
    }

    fn manager(&self) -> Manager {
        Manager::new(&self.policy("{}")).unwrap()
    }

    fn asking(&self, ask: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Manager {
        let policy = self.policy("{}");
        Manager::builder(&policy).approver(ask).build().unwrap()
    }

    fn grant(&self) -> String {
        format!("write={}/", self.path("outside").display())
    }

    fn escaped(&self) -> bool {
        self.path("outside/x").exists()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

fn sh(script: &str) -> Spec {
    Spec::new("sh").args(["-c", script]).clone()
}

fn escape() -> Spec {
    Spec::new("touch").arg("../outside/x").clone()
}

fn read_line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    reader.read_line(&mut line).unwrap();
    line.trim_end().into()
}

/// A command and its child, either of which would print if it lived long enough.
const TREE: &str = "(echo ready; sleep 120 && echo child) & sleep 120 && echo parent";

fn start_tree(scratch: &Scratch) -> (Process, BufReader<File>) {
    let env = scratch.manager().transform(&sh(TREE)).unwrap();
    await_tree(env.spawn().unwrap())
}

fn await_tree(mut process: Process) -> (Process, BufReader<File>) {
    let mut stdout = BufReader::new(process.stdout.take().unwrap());
    assert_eq!(read_line(&mut stdout), "ready");
    (process, stdout)
}

#[test]
fn run_gives_bytes_and_status() {
    let scratch = Scratch::new();
    let mut spec = sh("cat; echo oops >&2; exit 3");
    let output = scratch.manager().run(spec.input(*b"a\0\xff")).unwrap();
    assert_eq!(output.stdout(), b"a\0\xff");
    assert_eq!(output.stderr(), b"oops\n");
    assert_eq!((output.exit_code(), output.signal()), (Some(3), None));
    assert_eq!((output.outcome(), output.status()), (Outcome::Exited, 3));
    assert!(!output.success() && !output.denied() && !output.truncated());
    assert!(output.wall_time() > Duration::ZERO && output.max_rss_kb() > 0);
    assert!(output.to_json().unwrap().contains("oops"));
}

#[test]
fn a_cut_is_counted() {
    let scratch = Scratch::new();
    let manager = Manager::new(&scratch.policy("limits: {output: 0}")).unwrap();
    let output = manager.run(&sh("echo out; echo error >&2")).unwrap();
    assert_eq!((output.stdout_dropped(), output.stderr_dropped()), (4, 6));
}

#[test]
fn no_variable_is_named_if_all_are_kept() {
    let scratch = Scratch::new();
    let manager = Manager::new(&scratch.policy("env: {keep: ['*']}")).unwrap();
    assert!(manager.run(&sh("true")).unwrap().env_dropped().is_empty());
}

#[test]
fn other_endings_are_outputs_too() {
    let scratch = Scratch::new();
    let manager = scratch.manager();
    let missing = manager.run(&Spec::new("./missing")).unwrap();
    assert_eq!(missing.outcome().to_string(), "not_found");
    assert_eq!((missing.exit_code(), missing.status()), (None, 127));
    // To the library, zero would mean no timeout.
    let late = manager.run(sh("sleep 120").timeout(Duration::ZERO));
    assert_eq!(late.unwrap().outcome(), Outcome::Timeout);
    let patient = manager.run(sh("true").timeout(Duration::MAX));
    assert!(patient.unwrap().success());
}

#[test]
fn spec_settings_reach_the_command() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("work/sub")).unwrap();
    let policy = scratch.policy("env: {set: {GONE: here}}");
    let mut spec = sh(r#"echo "$0 ${PWD##*/} $ODD ${GONE-unset}" >&2"#);
    spec.arg0("named")
        .current_dir("sub")
        .env("ODD", OsStr::from_bytes(b"a=\xff"))
        .env_remove("GONE")
        .timeout(Duration::from_secs(300))
        .stderr(Stream::Merge);
    let env = Manager::new(&policy).unwrap().transform(&spec).unwrap();
    assert_eq!(env.run().unwrap().stdout(), b"named sub a=\xff unset\n");
    assert_eq!(env.current_dir(), scratch.path("work/sub"));
    assert_eq!(env.timeout(), Some(Duration::from_secs(300)));
    let odd = (OsStr::new("ODD"), OsStr::from_bytes(b"a=\xff"));
    assert!(env.command_env().contains(&odd));
}

/// Whether the lane lists words from this refusal, as tests/run describes.
fn is_expected(refusal: &impl ToString) -> bool {
    let expected = std::env::var("SBX_TEST_REFUSALS").unwrap_or_default();
    let mut phrases = expected.split('|').filter(|words| !words.is_empty());
    phrases.any(|words| refusal.to_string().contains(words))
}

#[test]
fn mounts_are_read_only_unless_stated() {
    let scratch = Scratch::new();
    fs::write(scratch.path("work/source"), "shown").unwrap();
    let manager = scratch.manager();
    for writable in [false, true] {
        let mut spec = sh("cat target && echo more >>target");
        match manager.run(spec.mount("source", "target", writable)) {
            Err(error) if error.kind() == ErrorKind::Unsupported && is_expected(&error) => {
                return writeln!(io::stderr(), "SKIP mounts: {error}").unwrap();
            }
            output => {
                let output = output.unwrap();
                assert_eq!(output.stdout(), b"shown");
                assert_eq!(output.success(), writable);
            }
        }
    }
}

#[test]
fn streams_can_be_files() {
    let scratch = Scratch::new();
    let [input, out, err] = ["in", "out", "err"].map(|name| scratch.path(name));
    fs::write(&input, "through").unwrap();
    let mut spec = sh("cat; echo aside >&2");
    spec.stdin_fd(File::open(input).unwrap())
        .stdout_fd(File::create(&out).unwrap())
        .stderr_fd(File::create(&err).unwrap());
    assert!(scratch.manager().run(&spec).unwrap().success());
    assert_eq!(fs::read(out).unwrap(), b"through");
    assert_eq!(fs::read(err).unwrap(), b"aside\n");
}

#[test]
fn bad_policies_name_the_cause() {
    let error = "netwrok: on".parse::<Policy>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Policy);
    assert!(error.to_string().contains("netwrok"), "{error}");
    assert_eq!(io::Error::from(error).kind(), io::ErrorKind::InvalidInput);
    let error = Policy::new().unwrap().set("mode", "lax").unwrap_err();
    assert!(error.to_string().contains("lax"), "{error}");
}

#[test]
fn a_nul_is_an_error() {
    let scratch = Scratch::new();
    let (manager, bad) = (scratch.manager(), "a\0b");
    let run = |spec: &Spec| manager.run(spec).unwrap_err();
    for error in [
        "mode: read-only\0".parse::<Policy>().unwrap_err(),
        Policy::load(bad).unwrap_err(),
        Policy::new().unwrap().set("deny\0", "a").unwrap_err(),
        Policy::new().unwrap().set("deny", bad).unwrap_err(),
        manager.check(Op::Read, bad).unwrap_err(),
        Sandbox::start_named(&manager, bad).unwrap_err(),
        Sandbox::open(bad).unwrap_err(),
        "low\0".parse::<Risk>().unwrap_err(),
        run(&Spec::new(bad)),
        run(sh("true").arg(bad)),
        run(sh("true").arg0(bad)),
        run(sh("true").current_dir(bad)),
        run(sh("true").env(bad, "a")),
        run(sh("true").env("a", bad)),
        run(sh("true").env_remove(bad)),
        run(sh("true").mount(bad, "a", false)),
        run(sh("true").mount("a", bad, false)),
        run(sh("true").justification(bad)),
        run(sh("true").request_grant(bad)),
    ] {
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains("NUL"), "{error}");
    }
}

#[test]
fn a_denial_suggests_the_grant_that_works() {
    let scratch = Scratch::new();
    let output = scratch.manager().run(&escape()).unwrap();
    assert!(output.denied() && !scratch.escaped());
    let denial = output.denials()[0];
    assert_eq!((denial.op, denial.routine), (Op::Write, false));
    assert_eq!(denial.target, scratch.path("outside/x"));

    let grant = denial.grant.unwrap().to_str().unwrap();
    let (key, value) = grant.split_once('=').unwrap();
    let manager = Manager::new(scratch.policy("{}").set(key, value).unwrap()).unwrap();
    assert!(manager.run(&escape()).unwrap().success() && scratch.escaped());
}

#[test]
fn check_follows_a_policy_file() {
    let scratch = Scratch::new();
    fs::write(scratch.path("policy"), "{deny: [.env], tmp: none}").unwrap();
    fs::write(scratch.path("work/.env"), "").unwrap();
    let mut policy = Policy::load(scratch.path("policy")).unwrap();
    let manager = Manager::new(policy.set("workspace", scratch.path("work")).unwrap()).unwrap();
    assert!(manager.check(Op::Write, "new").unwrap().allowed);
    let secret = manager.check(Op::Read, ".env").unwrap();
    assert!(!secret.allowed && secret.grant.is_none() && secret.rule.contains("deny"));
    let outside = manager.check(Op::Write, "../outside/x").unwrap();
    assert_eq!(outside.target, scratch.path("outside/x"));
    assert_eq!(outside.grant, Some(scratch.grant().into()));
}

#[test]
fn explain_describes_the_policy() {
    let scratch = Scratch::new();
    let manager = Manager::new(&scratch.policy("deny: [ledger.db]")).unwrap();
    assert!(manager.explain().unwrap().contains("ledger.db"));
}

#[test]
fn selection_honours_the_spec() {
    let scratch = Scratch::new();
    assert!(scratch.manager().select(None).unwrap().level() > Backend::Ulimit.level());
    let manager = Manager::new(&scratch.policy(UNCONFINED)).unwrap();
    assert_eq!(manager.select(None).unwrap(), Backend::None);
    let required = manager.select(Some(sh("true").preference(Preference::Require)));
    assert_eq!(required.unwrap_err().kind(), ErrorKind::Unsupported);
    assert!(manager.doctor_json().unwrap().contains(&version()));
}

#[test]
fn pipes_carry_a_conversation() {
    let scratch = Scratch::new();
    let mut spec = sh("cat; echo done >&2");
    spec.stdin(Stream::Pipe).stderr(Stream::Capture);
    let mut process = scratch.manager().transform(&spec).unwrap().spawn().unwrap();
    let mut stdout = BufReader::new(process.stdout.take().unwrap());
    writeln!(process.stdin.as_ref().unwrap(), "ping").unwrap();
    assert_eq!(read_line(&mut stdout), "ping");
    assert!(process.stderr.is_none());
    assert!(process.wait_timeout(Duration::ZERO).unwrap().is_none());
    assert_eq!(process.wait().unwrap().stderr(), b"done\n");
    assert_eq!(process.wait().unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn events_arrive_during_and_after_a_run() {
    let scratch = Scratch::new();
    let mut spec = sh("touch ../outside/x; read line; touch ../outside/y");
    let env = scratch.manager().transform(spec.stdin(Stream::Pipe));
    let mut process = env.unwrap().spawn().unwrap();
    let event = process.events().next().unwrap().unwrap();
    match event.kind() {
        EventKind::Denial(denial) => {
            assert_eq!(denial.target, scratch.path("outside/x"));
            assert_eq!(denial.grant.unwrap(), scratch.grant().as_str());
            assert_eq!(denial.rule, "write: no entry covers it");
        }
        other => panic!("{other:?}"),
    }
    assert!(process.try_event().unwrap().is_pending());
    assert!(process.wait().unwrap().denied());
    let rest: Vec<_> = process.events().map(Result::unwrap).collect();
    assert_eq!(rest.len(), 1);
    assert!(rest[0].to_json().unwrap().contains("outside/y"));
}

#[test]
fn a_call_waits_for_its_answer() {
    for (answer, questions, allows) in [
        (Answer::No, 1, false),
        (Answer::Once, 2, true),
        (Answer::Always, 1, true),
        (Answer::Grant(OsStr::new("write=../outside")), 1, true),
        (Answer::Grant(OsStr::new("a\0b")), 1, false),
    ] {
        let scratch = Scratch::new();
        let manager = Manager::new(&scratch.policy("ask: true")).unwrap();
        let env = manager.transform(&sh("true >../outside/x; true >../outside/y"));
        let env = env.unwrap();
        assert!(env.asks());
        let mut process = env.spawn().unwrap();
        let mut asked = 0;
        while let Some(event) = process.next_event().unwrap() {
            if let EventKind::Ask { id, denial } = event.kind() {
                assert_eq!(denial.grant.unwrap(), scratch.grant().as_str());
                let is_valid = allows || answer == Answer::No;
                assert_eq!(process.answer(id, answer).is_ok(), is_valid);
                asked += 1;
            }
        }
        assert_eq!(process.wait().unwrap().success(), allows);
        assert_eq!((asked, scratch.escaped()), (questions, allows));
    }
}

#[test]
fn advice_comes_with_a_grant_that_gives_more() {
    let scratch = Scratch::new();
    let manager = scratch.manager();
    let verdict = manager.check(Op::Write, scratch.path("work/.mcp.json"));
    let advice = verdict.unwrap().advice.unwrap();
    let output = manager.run(&sh("true >.mcp.json")).unwrap();
    let mut denials = output.denials().into_iter();
    assert!(denials.any(|denial| denial.advice == Some(&advice)));
}

#[test]
fn a_terminal_can_be_resized() {
    let scratch = Scratch::new();
    let mut spec = sh("stty -echo; stty size; read line; stty size");
    let env = scratch.manager().transform(spec.pty(24, 80)).unwrap();
    let mut process = env.spawn().unwrap();
    let mut terminal = BufReader::new(process.stdout.take().unwrap());
    assert_eq!(read_line(&mut terminal), "24 80");
    process.handle().resize(50, 132).unwrap();
    writeln!(process.stdin.as_ref().unwrap()).unwrap();
    assert_eq!(read_line(&mut terminal), "50 132");
    let output = process.wait_timeout(Duration::MAX).unwrap();
    assert!(output.unwrap().success());
}

#[test]
fn dropping_a_process_ends_its_tree_despite_a_handle() {
    let scratch = Scratch::new();
    let (process, stdout) = start_tree(&scratch);
    let handle = process.handle();
    drop(process);
    assert_eq!(stdout.bytes().count(), 0);
    handle.cancel().unwrap();
}

#[test]
fn a_handle_cancels_while_another_thread_waits() {
    let scratch = Scratch::new();
    let (mut process, stdout) = start_tree(&scratch);
    let handle = process.handle();
    let waiter = thread::spawn(move || process.wait().unwrap());
    handle.cancel().unwrap();
    assert_eq!(waiter.join().unwrap().outcome(), Outcome::Cancelled);
    assert_eq!(stdout.bytes().count(), 0);
}

#[test]
fn a_signal_reaches_the_command() {
    let scratch = Scratch::new();
    let (mut process, _stdout) = start_tree(&scratch);
    assert!(process.handle().signal(0).is_err());
    process.handle().signal(9).unwrap();
    let output = process.wait().unwrap();
    assert_eq!((output.exit_code(), output.signal()), (None, Some(9)));
    assert!(output.leftovers_killed() > 0);
}

#[test]
fn the_approver_sees_the_denied_run_and_widens_only_the_retry() {
    let scratch = Scratch::new();
    let grant = scratch.grant();
    let manager = scratch.asking(move |request| {
        assert_eq!(request.argv, ["touch", "../outside/x"]);
        assert_eq!(request.grants, [grant.as_str()]);
        assert_eq!(request.current_dir, Some(Path::new(".")));
        assert_eq!(request.risk, Some(Risk::High));
        assert_eq!(request.justification.as_deref(), Some("a cache"));
        request.denied.unwrap().denied()
    });
    let mut spec = escape();
    spec.current_dir(".").justification("a cache");
    let output = manager.run_escalating(spec.risk("HIGH".parse().unwrap()));
    assert!(output.unwrap().success() && scratch.escaped());
    assert!(manager.run(&spec).unwrap().denied());
}

#[test]
fn no_approver_a_no_and_a_panic_all_refuse() {
    struct PanicsWhenDropped;
    impl Drop for PanicsWhenDropped {
        fn drop(&mut self) {
            panic::resume_unwind(Box::new("again"));
        }
    }

    let scratch = Scratch::new();
    // resume_unwind() is a panic that prints no backtrace.
    for manager in [
        scratch.manager(),
        scratch.asking(|_| false),
        scratch.asking(|_| panic::resume_unwind(Box::new("on purpose"))),
        scratch.asking(|_| panic::resume_unwind(Box::new(PanicsWhenDropped))),
    ] {
        assert!(manager.run_escalating(&escape()).unwrap().denied());
        let asked = manager.run(escape().request_grant(scratch.grant()));
        assert_eq!(asked.unwrap_err().kind(), ErrorKind::Refused);
        assert!(!scratch.escaped());
    }
}

#[test]
fn an_exec_env_keeps_the_callbacks_for_as_long_as_it_lives() {
    let scratch = Scratch::new();
    let steps = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&steps);
    let manager = Manager::builder(&scratch.policy("debug: true"))
        .approver(|_| true)
        .logger(move |line| log.lock().unwrap().push(line.to_owned()))
        .build();
    let env = manager.unwrap().transform(&escape()).unwrap();
    let retry = env.escalate(&env.run().unwrap()).unwrap();
    drop(env);
    steps.lock().unwrap().clear();
    assert_eq!(retry.grants(), [scratch.grant().as_str()]);
    assert!(retry.run().unwrap().success() && scratch.escaped());
    assert!(!steps.lock().unwrap().is_empty());
    drop(retry);
    assert_eq!(Arc::strong_count(&steps), 1);
}

#[test]
fn a_std_command_is_confined() {
    let scratch = Scratch::new();
    let mut spec = sh(r#"echo "$WORD" >inside; touch "$OUT""#);
    spec.env("WORD", "a=b")
        .env("OUT", scratch.path("outside/x"));
    let env = scratch.manager().transform(&spec).unwrap();
    let output = Command::try_from(&env).unwrap().output().unwrap();
    assert_eq!(fs::read(scratch.path("work/inside")).unwrap(), b"a=b\n");
    assert!(!scratch.escaped());
    assert!(env.likely_denied(output.status.code().unwrap(), &output.stderr));
    assert!(!env.likely_denied(1, b""));

    let unconfined = Manager::new(&scratch.policy(UNCONFINED)).unwrap();
    let mut control = unconfined.transform(&spec).unwrap().command().unwrap();
    assert!(control.status().unwrap().success() && scratch.escaped());
}

#[test]
fn a_std_command_inherits_nothing_and_keeps_arg0() {
    let scratch = Scratch::new();
    assert!(env::var_os("LD_LIBRARY_PATH").is_some());
    let mut policy = scratch.policy(UNCONFINED);
    let manager = Manager::new(policy.set("env.inherit", "none").unwrap()).unwrap();
    let env = manager.transform(sh("echo $0 ${LD_LIBRARY_PATH-unset}").arg0("named"));
    let output = env.unwrap().command().unwrap().output().unwrap();
    assert_eq!(output.stdout, b"named unset\n");
}

#[test]
fn a_huge_command_cannot_be_exported() {
    let scratch = Scratch::new();
    let env = scratch.manager().transform(&sh(&" ".repeat(7 << 20)));
    let error = env.unwrap().command().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooBig);
}

#[test]
fn threads_share_a_manager_and_an_exec_env() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Output, Spec, ProcessHandle, Verdict, Error)>();

    let scratch = Scratch::new();
    let manager = &scratch.manager();
    let env = &manager.transform(&sh("echo shared")).unwrap();
    thread::scope(|scope| {
        for word in ["a", "b", "c", "d"] {
            scope.spawn(move || {
                let output = manager.run(Spec::new("printf").arg(word)).unwrap();
                assert_eq!(output.stdout(), word.as_bytes());
                assert_eq!(env.run().unwrap().stdout(), b"shared\n");
            });
        }
    });
}

/// Starts a process in the background, and gives a command that succeeds while that lives.
fn leave(sandbox: &Sandbox) -> Spec {
    let output = sandbox.run(&sh("sleep 120 & echo $!")).unwrap();
    let pid = String::from_utf8_lossy(output.stdout());
    sh(&format!("kill -0 {pid}"))
}

#[test]
fn a_sandbox_keeps_the_background_until_it_stops() {
    let scratch = Scratch::new();
    let sandbox = Sandbox::start(&scratch.manager()).unwrap();
    let alive = leave(&sandbox);
    drop(await_tree(sandbox.spawn(&sh(TREE)).unwrap()));
    assert!(sandbox.run(&alive).unwrap().success());
    assert_eq!(sandbox.name(), None);
    assert!(sandbox.status_json().unwrap().contains("\"background\": 1"));

    let (mut process, stdout) = await_tree(sandbox.spawn(&sh(TREE)).unwrap());
    sandbox.stop().unwrap();
    assert_eq!(stdout.bytes().count(), 0);
    assert_eq!(process.wait().unwrap().outcome(), Outcome::Cancelled);
    assert_eq!(sandbox.run(&alive).unwrap_err().kind(), ErrorKind::Helper);
    sandbox.stop().unwrap();
}

#[test]
fn dropping_a_private_sandbox_ends_it_despite_an_exec_env() {
    let scratch = Scratch::new();
    let sandbox = Sandbox::start(&scratch.manager()).unwrap();
    let env = sandbox.transform(&sh(TREE)).unwrap();
    let (_process, stdout) = await_tree(env.spawn().unwrap());
    drop(sandbox);
    assert_eq!(stdout.bytes().count(), 0);
    assert_eq!(env.run().unwrap_err().kind(), ErrorKind::Helper);
}

#[test]
fn a_named_sandbox_outlives_its_handle() {
    let scratch = Scratch::new();
    // Names go by a variable, which cannot be set safely while other tests run.
    if env::var_os("SBX_TEST_ALONE").is_none() {
        let again = Command::new(env::current_exe().unwrap())
            .args(["--exact", "a_named_sandbox_outlives_its_handle"])
            .env("SBX_TEST_ALONE", "1")
            .env("XDG_STATE_HOME", scratch.path("state"))
            .output();
        let report = String::from_utf8(again.unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let policy = scratch.policy("{caches: none, limits: {idle_timeout: 2m}}");
    let manager = Manager::new(&policy).unwrap();
    let alive = leave(&Sandbox::start_named(&manager, "box").unwrap());
    let taken = Sandbox::start_named(&manager, "box").unwrap_err();
    assert_eq!(taken.kind(), ErrorKind::Refused);
    assert!(Sandbox::list_json().unwrap().contains("\"box\""));

    let sandbox = Sandbox::open("box").unwrap();
    assert_eq!(sandbox.name(), Some("box"));
    assert!(sandbox.run(&alive).unwrap().success());
    sandbox.stop().unwrap();
    assert!(!Sandbox::list_json().unwrap().contains("\"box\""));
    assert_eq!(Sandbox::open("box").unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_grant_reaches_a_running_command() {
    let scratch = Scratch::new();
    let sandbox = Sandbox::start(&scratch.manager()).unwrap();
    let mut spec = sh("touch ../outside/x; read line; touch ../outside/x");
    let mut process = sandbox.spawn(spec.stdin(Stream::Pipe)).unwrap();
    let event = process.events().next().unwrap().unwrap();
    assert!(!scratch.escaped());
    match event.kind() {
        EventKind::Denial(denial) => sandbox.grant(denial.grant.unwrap()).unwrap(),
        other => panic!("{other:?}"),
    }
    assert!(process.wait().unwrap().success() && scratch.escaped());
    assert_eq!(
        sandbox.grant("a\0b").unwrap_err().kind(),
        ErrorKind::Invalid
    );
}

#[test]
fn the_host_reaches_a_server_in_a_sandbox() {
    let scratch = Scratch::new();
    let manager = Manager::new(&scratch.policy("ports: ['0:3000']")).unwrap();
    let sandbox = Sandbox::start(&manager).unwrap();
    let port = sandbox.host_port(3000).unwrap();
    assert_eq!(sandbox.host_port(1).unwrap_err().kind(), ErrorKind::Invalid);
    let server = r#"$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:3000") or die;
        print {$s->accept} "hello""#;
    let process = sandbox.spawn(Spec::new("perl").args(["-MIO::Socket::INET", "-e", server]));
    let mut process = process.unwrap();
    let listen = EventKind::Listen {
        port: 3000,
        host_port: Some(port),
        grant: None,
    };
    assert!(process
        .events()
        .any(|event| event.unwrap().kind() == listen));
    let connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert_eq!(read_line(&mut BufReader::new(connection)), "hello");
}

#[test]
fn a_terminal_in_a_sandbox_is_resized_and_interrupted() {
    let scratch = Scratch::new();
    let sandbox = Sandbox::start(&scratch.manager()).unwrap();
    let mut spec = sh("stty -echo; stty size; read line; stty size; read line");
    let mut process = sandbox.spawn(spec.pty(24, 80)).unwrap();
    let mut keys = process.stdin.take().unwrap();
    let mut terminal = BufReader::new(process.stdout.take().unwrap());
    assert_eq!(read_line(&mut terminal), "24 80");
    process.handle().resize(50, 132).unwrap();
    keys.write_all(b"\n").unwrap();
    assert_eq!(read_line(&mut terminal), "50 132");
    keys.write_all(b"\x03").unwrap();
    assert_eq!(process.wait().unwrap().signal(), Some(2));
}

#[test]
fn threads_share_a_sandbox() {
    let scratch = Scratch::new();
    let sandbox = &Sandbox::start(&scratch.manager()).unwrap();
    thread::scope(|scope| {
        for word in ["a", "b", "c", "d"] {
            scope.spawn(move || {
                let output = sandbox.run(Spec::new("printf").arg(word)).unwrap();
                assert_eq!(output.stdout(), word.as_bytes());
            });
        }
    });
    thread::scope(|scope| {
        scope.spawn(|| sandbox.stop().unwrap());
        sandbox.stop().unwrap();
    });
    assert_eq!(sandbox.status_json().unwrap_err().kind(), ErrorKind::Helper);
}

fn edit(scratch: &Scratch, mode: &str) -> Result<(Manager, Output)> {
    fs::write(scratch.path("work").join(odd_name()), "odd\n").unwrap();
    let mut policy = scratch.policy("{}");
    policy.set("changes", mode)?;
    let manager = Manager::new(policy.set("state", scratch.path("state"))?)?;
    let output = manager.run(&sh(r"rm odd*; printf '\377\n' >added"))?;
    Ok((manager, output))
}

fn odd_name() -> &'static Path {
    Path::new(OsStr::from_bytes(b"odd\xff"))
}

#[test]
fn a_run_is_listed_shown_and_undone() {
    let scratch = Scratch::new();
    let (manager, output) = edit(&scratch, "record").unwrap();
    let (added, odd) = (Path::new("added"), scratch.path("work").join(odd_name()));
    let listed: Vec<_> = output.changes().iter().map(|c| (c.path, c.kind)).collect();
    assert_eq!(
        listed,
        [
            (added, ChangeKind::Added),
            (odd_name(), ChangeKind::Deleted)
        ]
    );

    let id = output.changes_id().unwrap();
    let mut set = ChangeSet::open(&manager, id).unwrap();
    assert_eq!(set.changes(), output.changes());
    assert_eq!(ChangeSet::newest(&manager).unwrap().id(), id);
    assert!(ChangeSet::list_json(&manager).unwrap().contains(id));
    assert!(set.diff(Some(&[added])).unwrap().ends_with(b"\n+\xff\n"));
    assert!(!set.diff_stat(None).unwrap().contains(&b'@'));
    assert!(set.undo(Some(&[]), OnConflict::Refuse).unwrap().is_none());

    fs::write(&odd, "the host's").unwrap();
    let error = set.undo(None, OnConflict::Refuse).unwrap_err();
    assert_eq!(error.conflicts(), [odd_name()]);
    let made = set.undo(Some(&[odd_name()]), OnConflict::Force).unwrap();
    assert_eq!(fs::read(&odd).unwrap(), b"odd\n");
    assert!(scratch.path("work/added").exists());
    made.unwrap().undo(None, OnConflict::Refuse).unwrap();
    assert_eq!(fs::read(&odd).unwrap(), b"the host's");

    set.discard().unwrap();
    assert_eq!(
        ChangeSet::open(&manager, id).unwrap_err().kind(),
        ErrorKind::Invalid
    );
}

#[test]
fn a_staged_run_is_applied() {
    let scratch = Scratch::new();
    let (manager, output) = match edit(&scratch, "stage") {
        Err(error) if error.kind() == ErrorKind::Unsupported => return println!("SKIP: {error}"),
        other => other.unwrap(),
    };
    assert!(!scratch.path("work/added").exists());
    let mut set = ChangeSet::open(&manager, output.changes_id().unwrap()).unwrap();
    set.apply(None, OnConflict::Refuse).unwrap();
    assert_eq!(fs::read(scratch.path("work/added")).unwrap(), b"\xff\n");
}
