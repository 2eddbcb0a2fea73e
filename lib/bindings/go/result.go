package sbx

// #include <sbx.h>
import "C"

import (
	"math"
	"time"
	"unsafe"
)

// Result is how a run ended, what it printed and what it was refused. See sbx_result(3).
type Result struct {
	Backend  Backend
	Outcome  Outcome
	ExitCode int    // -1 unless the command exited
	Signal   int    // 0 unless a signal ended it
	Status   int    // as a shell would say: the exit code, 128 + signal, 124 on timeout, 126 or 127
	Limit    string // the key that was hit, such as "limits.memory"

	Stdout, Stderr []byte // what was captured
	Truncated      bool   // whether the middle of a stream was dropped to fit limits.output

	StdoutDropped, StderrDropped int64 // how many bytes that was; a line in the text marks the place

	WallTime, CPUTime time.Duration
	MaxRSSKB          int64 // the peak resident memory, in KiB
	LeftoversKilled   int64 // how many processes outlived the command and were ended

	Waived   []string // guarantees that the policy needs and the run went without
	Warnings []string

	EnvDropped []string // the host's variables that were withheld as secrets, whole or in part

	Denied          bool // whether the command failed, and met a denial that is not routine
	Denials         []Denial
	DenialsObserved bool // false if they were inferred from captured output

	Changes   []Change // what the command changed, under the key changes
	ChangesID string   // for Manager.OpenChanges; empty if no change was kept

	ref *ref[*C.sbx_result] // of a denied run, for Escalate
}

// Denial is an access that the policy refused.
type Denial struct {
	Op      Op
	Target  string // the command chose these bytes, so escape them before showing them
	Program string // the one that tried, if that is known
	Count   int64
	Routine bool   // whether programs commonly try this and carry on
	Grant   string // a KEY=VALUE setting that would allow it, if one is fit to suggest
	Rule    string // what refused it, in words for a person
	Advice  string // a sentence for the user, if the grant gives more than it seems to
}

// Success reports whether the command exited by itself with code 0.
func (r *Result) Success() bool { return r.Outcome == OutcomeExited && r.ExitCode == 0 }

func takeResult(raw *C.sbx_result) *Result {
	r := copyResult(raw)
	if r.Denied {
		r.ref = newRef(raw, func(raw *C.sbx_result) { C.sbx_result_free(raw) })
	} else {
		C.sbx_result_free(raw)
	}
	return r
}

func copyResult(raw *C.sbx_result) *Result {
	var outLength, errLength C.size_t
	stdout, stderr := C.sbx_result_stdout(raw, &outLength), C.sbx_result_stderr(raw, &errLength)
	return &Result{
		Backend:         Backend(C.sbx_result_backend(raw)),
		Outcome:         Outcome(C.sbx_result_outcome(raw)),
		ExitCode:        int(C.sbx_result_exit_code(raw)),
		Signal:          int(C.sbx_result_signal(raw)),
		Status:          int(C.sbx_result_status(raw)),
		Limit:           C.GoString(C.sbx_result_limit(raw)),
		Stdout:          copyBytes(stdout, outLength),
		Stderr:          copyBytes(stderr, errLength),
		Truncated:       bool(C.sbx_result_truncated(raw)),
		StdoutDropped:   int64(C.sbx_result_stdout_dropped(raw)),
		StderrDropped:   int64(C.sbx_result_stderr_dropped(raw)),
		WallTime:        duration(float64(C.sbx_result_wall_ms(raw))),
		CPUTime:         duration(float64(C.sbx_result_cpu_ms(raw))),
		MaxRSSKB:        int64(C.sbx_result_max_rss_kb(raw)),
		LeftoversKilled: int64(C.sbx_result_leftovers_killed(raw)),
		Waived:          goStrings(C.sbx_result_waived(raw)),
		Warnings:        goStrings(C.sbx_result_warnings(raw)),
		EnvDropped:      goStrings(C.sbx_result_env_dropped(raw)),
		Denied:          bool(C.sbx_result_denied(raw)),
		Denials:         copyDenials(raw),
		DenialsObserved: bool(C.sbx_result_denials_observed(raw)),
		ChangesID:       C.GoString(C.sbx_result_changes_id(raw)),
		Changes: copyChanges(func(index C.size_t, kind *C.sbx_change_kind) *C.char {
			return C.sbx_result_change(raw, index, kind)
		}),
	}
}

func copyDenials(result *C.sbx_result) (denials []Denial) {
	for {
		raw := C.sbx_result_denial(result, C.size_t(len(denials)))
		if raw == nil {
			return denials
		}
		denials = append(denials, copyDenial(raw))
	}
}

func copyDenial(raw *C.sbx_denial) Denial {
	return Denial{
		Op:      Op(C.sbx_denial_op(raw)),
		Target:  C.GoString(C.sbx_denial_target(raw)),
		Program: C.GoString(C.sbx_denial_program(raw)),
		Count:   int64(C.sbx_denial_count(raw)),
		Routine: bool(C.sbx_denial_routine(raw)),
		Grant:   C.GoString(C.sbx_denial_grant(raw)),
		Rule:    C.GoString(C.sbx_denial_rule(raw)),
		Advice:  C.GoString(C.sbx_denial_advice(raw)),
	}
}

// copyBytes does without C.GoBytes, whose length is only an int of C.
func copyBytes(bytes *C.char, length C.size_t) []byte {
	return append([]byte(nil), unsafe.Slice((*byte)(unsafe.Pointer(bytes)), length)...)
}

func duration(milliseconds float64) time.Duration {
	if nanoseconds := milliseconds * float64(time.Millisecond); nanoseconds < math.MaxInt64 {
		return time.Duration(nanoseconds)
	}
	return math.MaxInt64
}
