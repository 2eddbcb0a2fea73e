package sbx

// #include <sbx.h>
import "C"

import (
	"math"
	"sort"
	"time"
)

// Spec is a command to run. Only Args is required. See sbx_spec(3).
type Spec struct {
	// Args starts with the program, which is looked up inside the sandbox on the command's PATH.
	Args []string
	// Arg0 is the name that the program sees as its first argument.
	Arg0 string
	// Dir defaults to the workspace, and a relative path resolves against it.
	Dir string
	// Unset removes variables and then Env sets some, after the policy's env keys have applied.
	Unset []string
	Env   map[string]string
	// Mounts are added to the policy's.
	Mounts []Mount
	// Timeout is none if 0. The shorter of this and limits.timeout applies.
	Timeout time.Duration

	// Where nil, input is empty and output is captured for the Result.
	Stdin, Stdout, Stderr Stream
	// Terminal puts all three streams on a new terminal, whose output counts as standard output.
	// Stdin may then be nil, Input or Pipe; Stdout nil or Pipe; and Stderr nil.
	Terminal *Size

	Preference Preference
	Risk       Risk
	// Grants asks for more than the policy gives, such as "write=/srv/cache/". It needs approval.
	Grants []string
	// Justification tells the approver why the command may need more.
	Justification string
}

// Mount shows a file or folder of the host at a target inside the workspace.
type Mount struct {
	Source, Target string
	Writable       bool
}

// Size is that of a terminal.
type Size struct{ Rows, Columns uint16 }

// use lends the spec in the library's form.
func (s *Spec) use(function func(*C.sbx_spec) error) error {
	var a arena
	defer a.free()
	argv := make([]*C.char, len(s.Args)+1)
	for i, arg := range s.Args {
		argv[i] = a.str(arg, "an argument")
	}
	var raw *C.sbx_spec
	if err := a.call(func(e errOut) C.int { return C.sbx_spec_new(&argv[0], &raw, e) }); err != nil {
		return err
	}
	defer C.sbx_spec_free(raw)
	s.putPlace(&a, raw)
	s.putEnv(&a, raw)
	s.putEscalation(&a, raw)
	a.call(func(e errOut) C.int { return C.sbx_spec_set_timeout(raw, milliseconds(s.Timeout), e) })
	if a.err != nil {
		return a.err
	}
	if err := s.putStreams(raw); err != nil {
		return err
	}
	return function(raw)
}

// milliseconds rounds away from zero, which would mean no timeout.
func milliseconds(d time.Duration) C.int64_t {
	if d < 0 {
		return -1
	}
	return C.int64_t(math.Ceil(float64(d) / float64(time.Millisecond)))
}

func (s *Spec) putPlace(a *arena, raw *C.sbx_spec) {
	if s.Arg0 != "" {
		name := a.str(s.Arg0, "Arg0")
		a.call(func(e errOut) C.int { return C.sbx_spec_set_arg0(raw, name, e) })
	}
	if s.Dir != "" {
		dir := a.str(s.Dir, "Dir")
		a.call(func(e errOut) C.int { return C.sbx_spec_set_cwd(raw, dir, e) })
	}
	for _, mount := range s.Mounts {
		source, target := a.str(mount.Source, "a mount"), a.str(mount.Target, "a mount")
		a.call(func(e errOut) C.int {
			return C.sbx_spec_add_mount(raw, source, target, C.bool(mount.Writable), e)
		})
	}
}

func (s *Spec) putEnv(a *arena, raw *C.sbx_spec) {
	put := func(name string, value *C.char) {
		key := a.str(name, "a variable's name")
		a.call(func(e errOut) C.int { return C.sbx_spec_set_env(raw, key, value, e) })
	}
	for _, name := range s.Unset {
		put(name, nil)
	}
	// Sorted, so that one spec always gives the same ExecEnv.
	names := make([]string, 0, len(s.Env))
	for name := range s.Env {
		names = append(names, name)
	}
	sort.Strings(names)
	for _, name := range names {
		put(name, a.str(s.Env[name], "a variable's value"))
	}
}

func (s *Spec) putEscalation(a *arena, raw *C.sbx_spec) {
	preference := C.sbx_preference(s.Preference)
	a.call(func(e errOut) C.int { return C.sbx_spec_set_preference(raw, preference, e) })
	a.call(func(e errOut) C.int { return C.sbx_spec_set_risk(raw, C.sbx_risk(s.Risk), e) })
	for _, grant := range s.Grants {
		text := a.str(grant, "a grant")
		a.call(func(e errOut) C.int { return C.sbx_spec_request_grant(raw, text, e) })
	}
	if s.Justification != "" {
		why := a.str(s.Justification, "Justification")
		a.call(func(e errOut) C.int { return C.sbx_spec_set_justification(raw, why, e) })
	}
}
