package sbx

// #include "callbacks.h"
import "C"

import (
	"context"
	"os/exec"
	"time"
)

// ExecEnv is a command with its confinement worked out. It can be run any number of times, and may
// outlive its manager. See sbx_exec_env(3).
//
// The fields describe it: changing them changes nothing.
type ExecEnv struct {
	Backend  Backend
	Dir      string
	Timeout  time.Duration // 0 is none
	Env      []string      // as the command will see it
	Grants   []string      // approved, and widening the policy for this command
	Waived   []string      // guarantees that the policy needs and the run will go without
	Warnings []string
	Asks     bool // whether a refused call will wait for an answer

	ref     *ref[*C.sbx_exec_env]
	options Options
	pipes   [3]bool
	request Request // the spec's part of each
}

func newExecEnv(raw *C.sbx_exec_env, options Options, pipes [3]bool, request Request) *ExecEnv {
	return &ExecEnv{
		Backend:  Backend(C.sbx_exec_env_backend(raw)),
		Dir:      C.GoString(C.sbx_exec_env_cwd(raw)),
		Timeout:  duration(float64(C.sbx_exec_env_timeout(raw))),
		Env:      goStrings(C.sbx_exec_env_command_env(raw)),
		Grants:   goStrings(C.sbx_exec_env_grants(raw)),
		Waived:   goStrings(C.sbx_exec_env_waived(raw)),
		Warnings: goStrings(C.sbx_exec_env_warnings(raw)),
		Asks:     bool(C.sbx_exec_env_asks(raw)),
		ref:      newRef(raw, func(raw *C.sbx_exec_env) { C.sbx_exec_env_free(raw) }),
		options:  options,
		pipes:    pipes,
		request:  request,
	}
}

// Close releases the ExecEnv and the files that it holds. Runs in progress are not affected.
func (x *ExecEnv) Close() error {
	x.ref.close()
	return nil
}

// Run is Start followed by Process.Wait. No stream may be a Pipe. Under the key ask it puts each
// question to the approver, whose yes is AnswerAlways.
func (x *ExecEnv) Run(ctx context.Context) (*Result, error) {
	if x.pipes != [3]bool{} {
		return nil, errorf(ErrInvalid, "nothing would serve a Pipe; use Start")
	}
	process, err := x.Start(ctx)
	if err != nil {
		return nil, err
	}
	if x.Asks {
		return x.serve(ctx, process)
	}
	return process.Wait()
}

// Start returns once the sandbox stands. When ctx is done, the command and all that it started get
// SIGTERM, and SIGKILL after limits.kill_delay. The caller must close the Process.
func (x *ExecEnv) Start(ctx context.Context) (*Process, error) {
	var raw *C.sbx_process
	err := x.ref.use(func(env *C.sbx_exec_env) error {
		return x.options.call(ctx, func(caller C.uintptr_t, e errOut) C.int {
			return C.sbxgo_spawn(caller, env, &raw, e)
		})
	})
	if err != nil {
		return nil, err
	}
	return newProcess(ctx, raw, x.pipes)
}

// Escalate asks the approver for the grants that a denied run suggests, and makes the ExecEnv to
// retry with. The error is ErrRefused if there is to be no retry.
func (x *ExecEnv) Escalate(ctx context.Context, denied *Result) (*ExecEnv, error) {
	if denied == nil || denied.ref == nil {
		return nil, errorf(ErrRefused, "the run was not stopped by a denial")
	}
	var raw *C.sbx_exec_env
	err := x.ref.use(func(env *C.sbx_exec_env) error {
		return denied.ref.use(func(result *C.sbx_result) error {
			return x.options.call(ctx, func(caller C.uintptr_t, e errOut) C.int {
				return C.sbxgo_escalate(caller, env, result, &raw, e)
			})
		})
	})
	if err != nil {
		return nil, err
	}
	return newExecEnv(raw, x.options, x.pipes, x.request), nil
}

// Command gives the same confinement to a host that starts processes itself.
//
// Set the streams on the command, as the spec's do not apply, and leave Path, Args, Env and Dir:
// the program is sbx-helper, and a variable added here would steer it before it confines anything.
// To end the run send SIGTERM, since Process.Kill leaves the helper no time to clean up. Under
// BackendNone there is no helper, and the host has to enforce Timeout.
func (x *ExecEnv) Command() (cmd *exec.Cmd, err error) {
	err = x.ref.use(func(raw *C.sbx_exec_env) error {
		var argv, envp **C.char
		err := call(func(e errOut) C.int { return C.sbx_exec_env_export(raw, &argv, &envp, e) })
		if err != nil {
			return err
		}
		args := goStrings(argv)
		cmd = &exec.Cmd{
			Path: args[0],
			Args: args,
			Env:  append([]string{}, goStrings(envp)...), // nil would mean the host's
			Dir:  C.GoString(C.sbx_exec_env_cwd(raw)),
		}
		if arg0 := C.sbx_exec_env_arg0(raw); arg0 != nil {
			cmd.Args[0] = C.GoString(arg0)
		}
		return nil
	})
	return cmd, err
}

// LikelyDenied is for a run of Command: does its output show an access that the policy refuses? A
// command controls its output, so this is a hint. It is false once the ExecEnv is closed.
func (x *ExecEnv) LikelyDenied(exitCode int, output []byte) (denied bool) {
	bytes, length := lend(output)
	_ = x.ref.use(func(raw *C.sbx_exec_env) error {
		denied = bool(C.sbx_likely_denied(raw, C.int(exitCode), (*C.char)(bytes), length))
		return nil
	})
	return denied
}
