package sbx

// #include "callbacks.h"
import "C"

import (
	"context"
	"encoding/json"
	"math"
	"time"
)

// Sandbox is one sandbox that serves many commands, in turn or at once. They share its loopback,
// temporary files and processes, and what one leaves in the background lives on. Once it has ended,
// the error of a call that needs it is ErrHelper. See sbx_sandbox(3).
type Sandbox struct {
	name    string
	ref     *ref[*C.sbx_sandbox]
	options Options
	freed   chan struct{}
}

// SandboxStatus describes a Sandbox at one moment.
type SandboxStatus struct {
	Name       string          `json:"name"`    // empty if it is private
	Backend    string          `json:"backend"` // as Backend.String spells it
	Workspace  string          `json:"workspace"`
	PID        int             `json:"pid"` // of its sbx-helper
	Started    time.Time       `json:"started"`
	Commands   int             `json:"commands"`   // how many are running
	Background int             `json:"background"` // how many processes earlier ones have left
	Ports      []PublishedPort `json:"ports"`
	Grants     []string        `json:"grants"`
	Warnings   []string        `json:"warnings"`
	// Error is for ListSandboxes: why this one cannot be used. Then only Name is set besides.
	Error string `json:"error,omitempty"`
}

// PublishedPort is a port of a sandbox, and the port of the host's loopback that leads to it.
type PublishedPort struct {
	Port     int `json:"port"`
	HostPort int `json:"host_port"`
}

func newSandbox(raw *C.sbx_sandbox, options Options) *Sandbox {
	s := &Sandbox{name: C.GoString(C.sbx_sandbox_name(raw)), options: options, freed: make(chan struct{})}
	// No finalizer: commands must not die because their caller kept only a Process.
	s.ref = &ref[*C.sbx_sandbox]{raw: raw, free: func(raw *C.sbx_sandbox) {
		C.sbx_sandbox_free(raw)
		close(s.freed)
	}}
	return s
}

// StartSandbox returns once the sandbox stands, and ctx has no hold on it after that. The caller
// must close it.
//
// With an empty name it is private, and also ends with this process, however that dies. A named one
// lasts until it is stopped, and the error is ErrRefused if the name is taken.
func (m *Manager) StartSandbox(ctx context.Context, name string) (*Sandbox, error) {
	var a arena
	defer a.free()
	var text *C.char
	if name != "" {
		text = a.str(name, "the name")
	}
	if a.err != nil {
		return nil, a.err
	}
	var raw *C.sbx_sandbox
	err := m.ref.use(func(manager *C.sbx_manager) error {
		return m.options.call(ctx, func(caller C.uintptr_t, e errOut) C.int {
			return C.sbxgo_sandbox_start(caller, manager, text, &raw, e)
		})
	})
	if err != nil {
		return nil, err
	}
	s := newSandbox(raw, m.options)
	if err := ctx.Err(); err != nil {
		// Closing alone would leave a named one running.
		_ = s.Stop(context.Background())
		s.Close()
		return nil, err
	}
	return s, nil
}

// OpenSandbox reaches a named sandbox that any process of this user has started. The error is
// ErrInvalid if there is none. The caller must close it.
func OpenSandbox(name string) (*Sandbox, error) {
	var a arena
	defer a.free()
	var raw *C.sbx_sandbox
	text := a.str(name, "the name")
	if err := a.call(func(e errOut) C.int { return C.sbx_sandbox_open(text, &raw, e) }); err != nil {
		return nil, err
	}
	return newSandbox(raw, Options{}), nil
}

// ListSandboxes describes this user's named sandboxes.
func ListSandboxes() ([]SandboxStatus, error) {
	var list struct{ Sandboxes []SandboxStatus }
	err := callForJSON(&list, func(out **C.char, e errOut) C.int { return C.sbx_sandbox_list_json(out, e) })
	return list.Sandboxes, err
}

func callForJSON(value any, function func(**C.char, errOut) C.int) error {
	text, err := callForText(function)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), value)
}

// Name is empty if the sandbox is private.
func (s *Sandbox) Name() string { return s.name }

// Transform gives an ordinary ExecEnv, whose command runs in this sandbox. The spec can have no
// Mounts or Grants of its own.
func (s *Sandbox) Transform(ctx context.Context, spec Spec) (*ExecEnv, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var raw *C.sbx_exec_env
	err := s.ref.use(func(sandbox *C.sbx_sandbox) error {
		return spec.use(func(command *C.sbx_spec) error {
			return call(func(e errOut) C.int { return C.sbx_sandbox_transform(sandbox, command, &raw, e) })
		})
	})
	if err != nil {
		return nil, err
	}
	return newExecEnv(raw, s.options, spec.pipes(), spec.request()), nil
}

// Run transforms the spec and runs it, as ExecEnv.Run does. The context ends that command alone.
func (s *Sandbox) Run(ctx context.Context, spec Spec) (*Result, error) {
	return transformAnd(ctx, spec, s.Transform, (*ExecEnv).Run)
}

// Start transforms the spec and starts it, as ExecEnv.Start does. The context ends that command alone.
func (s *Sandbox) Start(ctx context.Context, spec Spec) (*Process, error) {
	return transformAnd(ctx, spec, s.Transform, (*ExecEnv).Start)
}

// Grant adds a path, host, socket or port, such as "write=/srv/out/", also for the processes that
// are running. No approver is asked, and stated deny and protect rules still win.
func (s *Sandbox) Grant(grant string) error {
	var a arena
	defer a.free()
	text := a.str(grant, "the grant")
	return s.ref.use(func(raw *C.sbx_sandbox) error {
		return a.call(func(e errOut) C.int { return C.sbx_sandbox_grant(raw, text, e) })
	})
}

// HostPort gives the port of the host's loopback at which one of the sandbox's is published.
func (s *Sandbox) HostPort(port int) (int, error) {
	if port < 1 || port > math.MaxUint16 {
		return 0, errorf(ErrInvalid, "there is no port %d", port)
	}
	var found C.uint
	err := s.ref.use(func(raw *C.sbx_sandbox) error {
		return call(func(e errOut) C.int { return C.sbx_sandbox_host_port(raw, C.uint(port), &found, e) })
	})
	return int(found), err
}

// Status asks the sandbox what it holds.
func (s *Sandbox) Status() (status SandboxStatus, err error) {
	err = s.ref.use(func(raw *C.sbx_sandbox) error {
		return callForJSON(&status, func(out **C.char, e errOut) C.int { return C.sbx_sandbox_json(raw, out, e) })
	})
	return status, err
}

// Stop sends SIGTERM to every process, and SIGKILL after limits.kill_delay, and waits until all are
// gone. A context that is done ends only the wait: the sandbox stops all the same. A sandbox that
// has ended already is no error.
func (s *Sandbox) Stop(ctx context.Context) error {
	begun, done := make(chan struct{}), make(chan error, 1)
	go func() {
		done <- s.ref.use(func(raw *C.sbx_sandbox) error {
			close(begun)
			return call(func(e errOut) C.int { return C.sbx_sandbox_stop(raw, e) })
		})
	}()
	// Otherwise a Close that follows could come first, and leave a named sandbox running.
	select {
	case err := <-done:
		return err
	case <-begun:
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close kills a private sandbox, and waits until it is gone. A named one goes on. A Stop that is in
// progress finishes first.
func (s *Sandbox) Close() error {
	if s.ref != nil {
		s.ref.close()
		<-s.freed
	}
	return nil
}
