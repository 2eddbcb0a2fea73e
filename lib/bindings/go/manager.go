package sbx

// #include "callbacks.h"
import "C"

import (
	"context"
	"errors"
)

// Manager is a policy bound to this host. Make one and keep it, since its first use probes the
// kernel. See sbx_manager(3).
type Manager struct {
	ref     *ref[*C.sbx_manager]
	options Options
}

// NewManager captures the policy, the current directory and the host's environment. The options
// may be nil.
func NewManager(policy *Policy, options *Options) (*Manager, error) {
	var raw *C.sbx_manager
	err := policy.use(func(p *C.sbx_policy) error {
		return call(func(e errOut) C.int { return C.sbx_manager_new(p, &raw, e) })
	})
	m := &Manager{}
	if options != nil {
		m.options = *options
	}
	if err == nil && m.options.Approver != nil {
		err = call(func(e errOut) C.int { return C.sbxgo_set_approver(raw, e) })
	}
	if err == nil && m.options.Logger != nil {
		err = call(func(e errOut) C.int { return C.sbxgo_set_logger(raw, e) })
	}
	if err != nil {
		C.sbx_manager_free(raw)
		return nil, err
	}
	m.ref = newRef(raw, func(raw *C.sbx_manager) { C.sbx_manager_free(raw) })
	return m, nil
}

// Close releases the manager. Calls in progress and ExecEnvs made from it are not affected.
func (m *Manager) Close() error {
	m.ref.close()
	return nil
}

// Transform works out a command's confinement. The approver is asked if the spec requests more.
func (m *Manager) Transform(ctx context.Context, spec Spec) (*ExecEnv, error) {
	var raw *C.sbx_exec_env
	err := m.useWith(spec, func(manager *C.sbx_manager, s *C.sbx_spec) error {
		return m.options.call(ctx, func(caller C.uintptr_t, e errOut) C.int {
			return C.sbxgo_transform(caller, manager, s, &raw, e)
		})
	})
	if err != nil {
		return nil, err
	}
	return newExecEnv(raw, m.options, spec.pipes(), spec.request()), nil
}

// Run transforms the spec and runs it, as ExecEnv.Run does.
func (m *Manager) Run(ctx context.Context, spec Spec) (*Result, error) {
	return transformAnd(ctx, spec, m.Transform, (*ExecEnv).Run)
}

// Start transforms the spec and starts it, as ExecEnv.Start does.
func (m *Manager) Start(ctx context.Context, spec Spec) (*Process, error) {
	return transformAnd(ctx, spec, m.Transform, (*ExecEnv).Start)
}

func transformAnd[T any](ctx context.Context, spec Spec,
	transform func(context.Context, Spec) (*ExecEnv, error),
	then func(*ExecEnv, context.Context) (*T, error),
) (*T, error) {
	env, err := transform(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	return then(env, ctx)
}

// RunEscalating is like Run, but runs the command afresh for as long as it is denied and the
// approver grants what it lacked. If the last result is still denied, a warning in it says why.
func (m *Manager) RunEscalating(ctx context.Context, spec Spec) (*Result, error) {
	env, err := m.Transform(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer func() { env.Close() }()
	for {
		result, err := env.Run(ctx)
		if err != nil || !result.Denied {
			return result, err
		}
		retry, err := env.Escalate(ctx, result)
		var refusal *Error
		if errors.As(err, &refusal) {
			result.Warnings = append(result.Warnings, "not retried: "+refusal.Message)
			return result, nil
		}
		if err != nil {
			return result, err
		}
		env.Close()
		env = retry
	}
}

// Select returns the back end that would run the spec.
func (m *Manager) Select(spec Spec) (Backend, error) {
	var backend C.sbx_backend
	err := m.useWith(spec, func(manager *C.sbx_manager, s *C.sbx_spec) error {
		return call(func(e errOut) C.int { return C.sbx_select(manager, s, &backend, e) })
	})
	return Backend(backend), err
}

// Explain gives the policy in plain words, for an agent's instructions. The wording may change.
func (m *Manager) Explain() (text string, err error) {
	err = m.ref.use(func(raw *C.sbx_manager) error {
		text, err = callForText(func(out **C.char, e errOut) C.int { return C.sbx_explain(raw, out, e) })
		return err
	})
	return text, err
}

// DoctorJSON says what each back end guarantees on this host, and the remedy for each gap.
func (m *Manager) DoctorJSON() (text string, err error) {
	err = m.ref.use(func(raw *C.sbx_manager) error {
		text, err = callForText(func(out **C.char, e errOut) C.int { return C.sbx_doctor_json(raw, out, e) })
		return err
	})
	return text, err
}

func (m *Manager) useWith(spec Spec, function func(*C.sbx_manager, *C.sbx_spec) error) error {
	return m.ref.use(func(manager *C.sbx_manager) error {
		return spec.use(func(s *C.sbx_spec) error { return function(manager, s) })
	})
}
