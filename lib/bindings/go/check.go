package sbx

// #include <sbx.h>
import "C"

// Verdict is the policy's answer about one access.
type Verdict struct {
	Allowed bool
	Target  string // with links and dots resolved
	Rule    string // the one that decided, in words for a person
	Grant   string // a KEY=VALUE setting that would allow it, if one is fit to suggest
	Advice  string // a sentence for the user, if the grant gives more than it seems to
}

// Check asks the policy about an access, and runs nothing. See sbx_check(3).
func (m *Manager) Check(op Op, target string) (Verdict, error) {
	var a arena
	defer a.free()
	text := a.str(target, "the target")
	var raw *C.sbx_verdict
	err := m.ref.use(func(manager *C.sbx_manager) error {
		return a.call(func(e errOut) C.int { return C.sbx_check(manager, C.sbx_op(op), text, &raw, e) })
	})
	if err != nil {
		return Verdict{}, err
	}
	defer C.sbx_verdict_free(raw)
	return Verdict{
		Allowed: bool(C.sbx_verdict_allowed(raw)),
		Target:  C.GoString(C.sbx_verdict_target(raw)),
		Rule:    C.GoString(C.sbx_verdict_rule(raw)),
		Grant:   C.GoString(C.sbx_verdict_grant(raw)),
		Advice:  C.GoString(C.sbx_verdict_advice(raw)),
	}, nil
}
