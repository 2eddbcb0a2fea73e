//! The declarations of `sbx.h`, under the same names. libsbx(3) documents them, and the `sbx`
//! crate is the safe way to use them.

// Enumerations are plain integers, since a later library may return values that are not listed.
#![allow(non_camel_case_types)]

use std::marker::{PhantomData, PhantomPinned};
use std::os::raw::{c_char, c_int, c_uint, c_void};

macro_rules! opaque {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub struct $name {
            _data: [u8; 0],
            _foreign: PhantomData<(*mut u8, PhantomPinned)>,
        }
    )*};
}

opaque!(
    sbx_error,
    sbx_policy,
    sbx_manager,
    sbx_spec,
    sbx_exec_env,
    sbx_sandbox,
    sbx_process,
    sbx_result,
    sbx_denial,
    sbx_event,
    sbx_verdict,
    sbx_changes
);

pub const SBX_EINVAL: c_int = -1;
pub const SBX_ENOMEM: c_int = -2;
pub const SBX_ESYSTEM: c_int = -3;
pub const SBX_EPOLICY: c_int = -4;
pub const SBX_EUNSUPPORTED: c_int = -5;
pub const SBX_EHELPER: c_int = -6;
pub const SBX_ESETUP: c_int = -7;
pub const SBX_EREFUSED: c_int = -8;
pub const SBX_ETOOBIG: c_int = -9;
pub const SBX_EAGAIN: c_int = -10;

pub type sbx_stream = c_uint;
pub const SBX_STDIN: sbx_stream = 0;
pub const SBX_STDOUT: sbx_stream = 1;
pub const SBX_STDERR: sbx_stream = 2;

pub type sbx_stream_mode = c_uint;
pub const SBX_STREAM_DEFAULT: sbx_stream_mode = 0;
pub const SBX_STREAM_CAPTURE: sbx_stream_mode = 1;
pub const SBX_STREAM_PIPE: sbx_stream_mode = 2;
pub const SBX_STREAM_INHERIT: sbx_stream_mode = 3;
pub const SBX_STREAM_NULL: sbx_stream_mode = 4;
pub const SBX_STREAM_MERGE: sbx_stream_mode = 5;

pub type sbx_preference = c_uint;
pub const SBX_PREFERENCE_AUTO: sbx_preference = 0;
pub const SBX_PREFERENCE_REQUIRE: sbx_preference = 1;
pub const SBX_PREFERENCE_FORBID: sbx_preference = 2;

pub type sbx_risk = c_uint;
pub const SBX_RISK_UNSTATED: sbx_risk = 0;
pub const SBX_RISK_LOW: sbx_risk = 1;
pub const SBX_RISK_MEDIUM: sbx_risk = 2;
pub const SBX_RISK_HIGH: sbx_risk = 3;
pub const SBX_RISK_CRITICAL: sbx_risk = 4;

pub type sbx_backend = c_uint;
pub const SBX_BACKEND_NONE: sbx_backend = 0;
pub const SBX_BACKEND_ULIMIT: sbx_backend = 1;
pub const SBX_BACKEND_SECCOMP: sbx_backend = 2;
pub const SBX_BACKEND_SEATBELT: sbx_backend = 3;
pub const SBX_BACKEND_DOCKER: sbx_backend = 4;

pub type sbx_logger = unsafe extern "C" fn(context: *mut c_void, line: *const c_char);

pub type sbx_outcome = c_uint;
pub const SBX_OUTCOME_EXITED: sbx_outcome = 0;
pub const SBX_OUTCOME_SIGNALED: sbx_outcome = 1;
pub const SBX_OUTCOME_TIMEOUT: sbx_outcome = 2;
pub const SBX_OUTCOME_LIMIT: sbx_outcome = 3;
pub const SBX_OUTCOME_CANCELLED: sbx_outcome = 4;
pub const SBX_OUTCOME_NOT_FOUND: sbx_outcome = 5;
pub const SBX_OUTCOME_NOT_EXECUTABLE: sbx_outcome = 6;

pub type sbx_op = c_uint;
pub const SBX_OP_READ: sbx_op = 0;
pub const SBX_OP_WRITE: sbx_op = 1;
pub const SBX_OP_EXEC: sbx_op = 2;
pub const SBX_OP_NETWORK: sbx_op = 3;
pub const SBX_OP_SOCKET: sbx_op = 4;
pub const SBX_OP_SYSCALL: sbx_op = 5;

pub type sbx_change_kind = c_uint;
pub const SBX_CHANGE_ADDED: sbx_change_kind = 0;
pub const SBX_CHANGE_MODIFIED: sbx_change_kind = 1;
pub const SBX_CHANGE_DELETED: sbx_change_kind = 2;

pub const SBX_CHANGES_FORCE: c_uint = 1;
pub const SBX_CHANGES_STAT: c_uint = 2;

pub type sbx_event_kind = c_uint;
pub const SBX_EVENT_DENIAL: sbx_event_kind = 0;
pub const SBX_EVENT_LISTEN: sbx_event_kind = 1;
pub const SBX_EVENT_ASK: sbx_event_kind = 2;

pub type sbx_answer = c_uint;
pub const SBX_ANSWER_NO: sbx_answer = 0;
pub const SBX_ANSWER_ONCE: sbx_answer = 1;
pub const SBX_ANSWER_ALWAYS: sbx_answer = 2;

pub type sbx_approver = unsafe extern "C" fn(
    context: *mut c_void,
    spec: *const sbx_spec,
    grants: *const *const c_char,
    denied: *const sbx_result,
) -> bool;

pub type sbx_tool = c_uint;
pub const SBX_TOOL_READ: sbx_tool = 0;
pub const SBX_TOOL_WRITE: sbx_tool = 1;
pub const SBX_TOOL_SEARCH: sbx_tool = 2;
pub const SBX_TOOL_FETCH: sbx_tool = 3;
pub const SBX_TOOL_SHELL: sbx_tool = 4;

extern "C" {
    pub fn sbx_version() -> *const c_char;
    pub fn sbx_string_free(string: *mut c_char);

    // Errors: sbx_error(3)
    pub fn sbx_error_code(error: *const sbx_error) -> c_int;
    pub fn sbx_error_message(error: *const sbx_error) -> *const c_char;
    pub fn sbx_error_name(code: c_int) -> *const c_char;
    pub fn sbx_error_free(error: *mut sbx_error);

    // Policies: sbx_policy(3)
    pub fn sbx_policy_new(policy: *mut *mut sbx_policy, err: *mut *mut sbx_error) -> c_int;
    pub fn sbx_policy_parse(
        text: *const c_char,
        policy: *mut *mut sbx_policy,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_policy_load(
        path: *const c_char,
        policy: *mut *mut sbx_policy,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_policy_set(
        policy: *mut sbx_policy,
        key: *const c_char,
        value: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_policy_free(policy: *mut sbx_policy);

    // CommandSpecs: sbx_spec(3)
    pub fn sbx_spec_new(
        argv: *const *const c_char,
        spec: *mut *mut sbx_spec,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_arg0(
        spec: *mut sbx_spec,
        arg0: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_cwd(
        spec: *mut sbx_spec,
        cwd: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_env(
        spec: *mut sbx_spec,
        name: *const c_char,
        value: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_clear_env(spec: *mut sbx_spec, err: *mut *mut sbx_error) -> c_int;
    pub fn sbx_spec_add_mount(
        spec: *mut sbx_spec,
        source: *const c_char,
        target: *const c_char,
        writable: bool,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_timeout(
        spec: *mut sbx_spec,
        milliseconds: i64,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_input(
        spec: *mut sbx_spec,
        bytes: *const c_void,
        length: usize,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_stream(
        spec: *mut sbx_spec,
        stream: sbx_stream,
        mode: sbx_stream_mode,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_stream_fd(
        spec: *mut sbx_spec,
        stream: sbx_stream,
        fd: c_int,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_add_fd(
        spec: *mut sbx_spec,
        host_fd: c_int,
        child_fd: c_int,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_pty(
        spec: *mut sbx_spec,
        rows: c_uint,
        columns: c_uint,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_preference(
        spec: *mut sbx_spec,
        preference: sbx_preference,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_risk(
        spec: *mut sbx_spec,
        risk: sbx_risk,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_set_justification(
        spec: *mut sbx_spec,
        justification: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_request_grant(
        spec: *mut sbx_spec,
        grant: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spec_argv(spec: *const sbx_spec) -> *const *const c_char;
    pub fn sbx_spec_cwd(spec: *const sbx_spec) -> *const c_char;
    pub fn sbx_spec_justification(spec: *const sbx_spec) -> *const c_char;
    pub fn sbx_spec_risk(spec: *const sbx_spec) -> sbx_risk;
    pub fn sbx_spec_free(spec: *mut sbx_spec);
    pub fn sbx_risk_name(risk: sbx_risk) -> *const c_char;
    pub fn sbx_risk_parse(
        name: *const c_char,
        risk: *mut sbx_risk,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_duration_parse(
        text: *const c_char,
        milliseconds: *mut i64,
        err: *mut *mut sbx_error,
    ) -> c_int;

    // Managers and back ends: sbx_manager(3)
    pub fn sbx_backend_name(backend: sbx_backend) -> *const c_char;
    pub fn sbx_backend_parse(
        name: *const c_char,
        backend: *mut sbx_backend,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_backend_level(backend: sbx_backend) -> c_int;
    pub fn sbx_manager_new(
        policy: *const sbx_policy,
        manager: *mut *mut sbx_manager,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_manager_free(manager: *mut sbx_manager);
    pub fn sbx_select(
        manager: *mut sbx_manager,
        spec: *const sbx_spec,
        backend: *mut sbx_backend,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_detect(
        manager: *mut sbx_manager,
        backend: *mut sbx_backend,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_doctor_json(
        manager: *mut sbx_manager,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_manager_set_logger(
        manager: *mut sbx_manager,
        logger: Option<sbx_logger>,
        context: *mut c_void,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_manager_workspace(manager: *const sbx_manager) -> *const c_char;
    pub fn sbx_manager_audit_path(manager: *const sbx_manager) -> *const c_char;
    pub fn sbx_cache_list_json(
        manager: *mut sbx_manager,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_cache_clean(
        manager: *mut sbx_manager,
        workspace: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_explain(
        manager: *mut sbx_manager,
        text: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;

    // ExecEnvs: sbx_exec_env(3)
    pub fn sbx_transform(
        manager: *mut sbx_manager,
        spec: *const sbx_spec,
        env: *mut *mut sbx_exec_env,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_exec_env_export(
        env: *const sbx_exec_env,
        argv: *mut *const *const c_char,
        envp: *mut *const *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_exec_env_cwd(env: *const sbx_exec_env) -> *const c_char;
    pub fn sbx_exec_env_arg0(env: *const sbx_exec_env) -> *const c_char;
    pub fn sbx_exec_env_command_env(env: *const sbx_exec_env) -> *const *const c_char;
    pub fn sbx_exec_env_backend(env: *const sbx_exec_env) -> sbx_backend;
    pub fn sbx_exec_env_timeout(env: *const sbx_exec_env) -> i64;
    pub fn sbx_exec_env_grants(env: *const sbx_exec_env) -> *const *const c_char;
    pub fn sbx_exec_env_justification(env: *const sbx_exec_env) -> *const c_char;
    pub fn sbx_exec_env_waived(env: *const sbx_exec_env) -> *const *const c_char;
    pub fn sbx_exec_env_warnings(env: *const sbx_exec_env) -> *const *const c_char;
    pub fn sbx_exec_env_asks(env: *const sbx_exec_env) -> bool;
    pub fn sbx_exec_env_json(
        env: *const sbx_exec_env,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_likely_denied(
        env: *const sbx_exec_env,
        exit_code: c_int,
        output: *const c_char,
        length: usize,
    ) -> bool;
    pub fn sbx_exec_env_free(env: *mut sbx_exec_env);

    // Live sandboxes: sbx_sandbox(3)
    pub fn sbx_sandbox_start(
        manager: *mut sbx_manager,
        name: *const c_char,
        sandbox: *mut *mut sbx_sandbox,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_sandbox_open(
        name: *const c_char,
        sandbox: *mut *mut sbx_sandbox,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_sandbox_transform(
        sandbox: *mut sbx_sandbox,
        spec: *const sbx_spec,
        env: *mut *mut sbx_exec_env,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_sandbox_grant(
        sandbox: *mut sbx_sandbox,
        grant: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_sandbox_name(sandbox: *const sbx_sandbox) -> *const c_char;
    pub fn sbx_sandbox_workspace(sandbox: *const sbx_sandbox) -> *const c_char;
    pub fn sbx_sandbox_host_port(
        sandbox: *const sbx_sandbox,
        port: c_uint,
        host_port: *mut c_uint,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_sandbox_json(
        sandbox: *const sbx_sandbox,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_sandbox_list_json(json: *mut *mut c_char, err: *mut *mut sbx_error) -> c_int;
    pub fn sbx_sandbox_stop(sandbox: *mut sbx_sandbox, err: *mut *mut sbx_error) -> c_int;
    pub fn sbx_sandbox_free(sandbox: *mut sbx_sandbox);

    // Running: sbx_process(3)
    pub fn sbx_run(
        env: *const sbx_exec_env,
        result: *mut *mut sbx_result,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_spawn(
        env: *const sbx_exec_env,
        process: *mut *mut sbx_process,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_process_fd(process: *const sbx_process) -> c_int;
    pub fn sbx_process_stream_fd(process: *const sbx_process, stream: sbx_stream) -> c_int;
    pub fn sbx_process_close_stream(process: *mut sbx_process, stream: sbx_stream);
    pub fn sbx_process_wait(
        process: *mut sbx_process,
        milliseconds: i64,
        result: *mut *mut sbx_result,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_process_take_stop(process: *mut sbx_process) -> c_int;
    pub fn sbx_process_signal(
        process: *mut sbx_process,
        signal_number: c_int,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_process_cancel(process: *mut sbx_process, err: *mut *mut sbx_error) -> c_int;
    pub fn sbx_process_resize(
        process: *mut sbx_process,
        rows: c_uint,
        columns: c_uint,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_process_free(process: *mut sbx_process);

    // Results: sbx_result(3)
    pub fn sbx_outcome_name(outcome: sbx_outcome) -> *const c_char;
    pub fn sbx_op_name(op: sbx_op) -> *const c_char;
    pub fn sbx_result_backend(result: *const sbx_result) -> sbx_backend;
    pub fn sbx_result_outcome(result: *const sbx_result) -> sbx_outcome;
    pub fn sbx_result_exit_code(result: *const sbx_result) -> c_int;
    pub fn sbx_result_signal(result: *const sbx_result) -> c_int;
    pub fn sbx_result_status(result: *const sbx_result) -> c_int;
    pub fn sbx_result_limit(result: *const sbx_result) -> *const c_char;
    pub fn sbx_result_stdout(result: *const sbx_result, length: *mut usize) -> *const c_char;
    pub fn sbx_result_stderr(result: *const sbx_result, length: *mut usize) -> *const c_char;
    pub fn sbx_result_truncated(result: *const sbx_result) -> bool;
    pub fn sbx_result_stdout_dropped(result: *const sbx_result) -> i64;
    pub fn sbx_result_stderr_dropped(result: *const sbx_result) -> i64;
    pub fn sbx_result_wall_ms(result: *const sbx_result) -> f64;
    pub fn sbx_result_cpu_ms(result: *const sbx_result) -> f64;
    pub fn sbx_result_max_rss_kb(result: *const sbx_result) -> i64;
    pub fn sbx_result_leftovers_killed(result: *const sbx_result) -> i64;
    pub fn sbx_result_waived(result: *const sbx_result) -> *const *const c_char;
    pub fn sbx_result_warnings(result: *const sbx_result) -> *const *const c_char;
    pub fn sbx_result_env_dropped(result: *const sbx_result) -> *const *const c_char;
    pub fn sbx_result_denied(result: *const sbx_result) -> bool;
    pub fn sbx_result_denials_observed(result: *const sbx_result) -> bool;
    pub fn sbx_result_denial(result: *const sbx_result, index: usize) -> *const sbx_denial;
    pub fn sbx_result_json(
        result: *const sbx_result,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_result_free(result: *mut sbx_result);
    pub fn sbx_denial_op(denial: *const sbx_denial) -> sbx_op;
    pub fn sbx_denial_target(denial: *const sbx_denial) -> *const c_char;
    pub fn sbx_denial_program(denial: *const sbx_denial) -> *const c_char;
    pub fn sbx_denial_count(denial: *const sbx_denial) -> i64;
    pub fn sbx_denial_routine(denial: *const sbx_denial) -> bool;
    pub fn sbx_denial_grant(denial: *const sbx_denial) -> *const c_char;
    pub fn sbx_denial_advice(denial: *const sbx_denial) -> *const c_char;
    pub fn sbx_denial_rule(denial: *const sbx_denial) -> *const c_char;

    pub fn sbx_process_next_event(
        process: *mut sbx_process,
        event: *mut *mut sbx_event,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_event_type(event: *const sbx_event) -> sbx_event_kind;
    pub fn sbx_event_id(event: *const sbx_event) -> i64;
    pub fn sbx_process_answer(
        process: *mut sbx_process,
        id: i64,
        answer: sbx_answer,
        grant: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_event_denial(event: *const sbx_event) -> *const sbx_denial;
    pub fn sbx_event_port(event: *const sbx_event) -> c_uint;
    pub fn sbx_event_host_port(event: *const sbx_event) -> c_uint;
    pub fn sbx_event_grant(event: *const sbx_event) -> *const c_char;
    pub fn sbx_event_json(
        event: *const sbx_event,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_event_free(event: *mut sbx_event);

    // Change sets: sbx_changes(3)
    pub fn sbx_change_kind_name(kind: sbx_change_kind) -> *const c_char;
    pub fn sbx_result_changes_id(result: *const sbx_result) -> *const c_char;
    pub fn sbx_result_change(
        result: *const sbx_result,
        index: usize,
        kind: *mut sbx_change_kind,
    ) -> *const c_char;
    pub fn sbx_changes_list_json(
        manager: *mut sbx_manager,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_changes_open(
        manager: *mut sbx_manager,
        id: *const c_char,
        changes: *mut *mut sbx_changes,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_changes_id(changes: *const sbx_changes) -> *const c_char;
    pub fn sbx_changes_path(
        changes: *const sbx_changes,
        index: usize,
        kind: *mut sbx_change_kind,
    ) -> *const c_char;
    pub fn sbx_changes_json(
        changes: *const sbx_changes,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_changes_diff(
        changes: *const sbx_changes,
        paths: *const *const c_char,
        flags: c_uint,
        patch: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_changes_undo(
        changes: *mut sbx_changes,
        paths: *const *const c_char,
        flags: c_uint,
        made: *mut *mut sbx_changes,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_changes_apply(
        changes: *mut sbx_changes,
        paths: *const *const c_char,
        flags: c_uint,
        made: *mut *mut sbx_changes,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_changes_conflict(changes: *const sbx_changes, index: usize) -> *const c_char;
    pub fn sbx_changes_drop(changes: *mut sbx_changes, err: *mut *mut sbx_error) -> c_int;
    pub fn sbx_changes_free(changes: *mut sbx_changes);

    // Escalation: sbx_escalate(3)
    pub fn sbx_manager_set_approver(
        manager: *mut sbx_manager,
        approver: Option<sbx_approver>,
        context: *mut c_void,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_run_escalating(
        manager: *mut sbx_manager,
        spec: *const sbx_spec,
        result: *mut *mut sbx_result,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_escalate(
        env: *const sbx_exec_env,
        denied: *const sbx_result,
        retry: *mut *mut sbx_exec_env,
        err: *mut *mut sbx_error,
    ) -> c_int;

    // Asking without running: sbx_check(3)
    pub fn sbx_sandbox_check(
        sandbox: *const sbx_sandbox,
        op: sbx_op,
        target: *const c_char,
        verdict: *mut *mut sbx_verdict,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_check(
        manager: *mut sbx_manager,
        op: sbx_op,
        target: *const c_char,
        verdict: *mut *mut sbx_verdict,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_check_tool(
        manager: *mut sbx_manager,
        tool: sbx_tool,
        cwd: *const c_char,
        target: *const c_char,
        verdict: *mut *mut sbx_verdict,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_audit_verdict(
        manager: *mut sbx_manager,
        verdict: *const sbx_verdict,
        name: *const c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_claim_verdict(
        manager: *mut sbx_manager,
        verdict: *const sbx_verdict,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_verdict_allowed(verdict: *const sbx_verdict) -> bool;
    pub fn sbx_verdict_target(verdict: *const sbx_verdict) -> *const c_char;
    pub fn sbx_verdict_rule(verdict: *const sbx_verdict) -> *const c_char;
    pub fn sbx_verdict_grant(verdict: *const sbx_verdict) -> *const c_char;
    pub fn sbx_verdict_advice(verdict: *const sbx_verdict) -> *const c_char;
    pub fn sbx_verdict_json(
        verdict: *const sbx_verdict,
        json: *mut *mut c_char,
        err: *mut *mut sbx_error,
    ) -> c_int;
    pub fn sbx_verdict_free(verdict: *mut sbx_verdict);
}
