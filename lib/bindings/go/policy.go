package sbx

// #include <sbx.h>
import "C"

import "sync"

// Policy is what commands may do; sbx-policy(5) lists the keys. Get one from NewPolicy,
// ParsePolicy or LoadPolicy. It holds only memory, and needs no closing.
type Policy struct {
	mutex sync.Mutex // the library does not let threads share a policy
	ref   *ref[*C.sbx_policy]
}

// NewPolicy returns the default policy.
func NewPolicy() (*Policy, error) {
	return makePolicy(&arena{}, func(out **C.sbx_policy, e errOut) C.int {
		return C.sbx_policy_new(out, e)
	})
}

// ParsePolicy reads YAML or JSON.
func ParsePolicy(text string) (*Policy, error) {
	var a arena
	source := a.str(text, "the policy")
	return makePolicy(&a, func(out **C.sbx_policy, e errOut) C.int {
		return C.sbx_policy_parse(source, out, e)
	})
}

// LoadPolicy reads a file, which commands under that policy then cannot write.
func LoadPolicy(path string) (*Policy, error) {
	var a arena
	source := a.str(path, "the path")
	return makePolicy(&a, func(out **C.sbx_policy, e errOut) C.int {
		return C.sbx_policy_load(source, out, e)
	})
}

func makePolicy(a *arena, create func(**C.sbx_policy, errOut) C.int) (*Policy, error) {
	defer a.free()
	var raw *C.sbx_policy
	if err := a.call(func(e errOut) C.int { return create(&raw, e) }); err != nil {
		return nil, err
	}
	return &Policy{ref: newRef(raw, func(raw *C.sbx_policy) { C.sbx_policy_free(raw) })}, nil
}

// Set sets any key, spelled with dots. A list key gains one more item.
func (p *Policy) Set(key, value string) error {
	var a arena
	defer a.free()
	k, v := a.str(key, "the key"), a.str(value, "the value")
	return p.use(func(raw *C.sbx_policy) error {
		return a.call(func(e errOut) C.int { return C.sbx_policy_set(raw, k, v, e) })
	})
}

func (p *Policy) use(function func(*C.sbx_policy) error) error {
	if p == nil {
		return errorf(ErrInvalid, "the policy is nil")
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.ref.use(function)
}
