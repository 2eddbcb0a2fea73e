package sbx

// #include <sbx.h>
import "C"

import (
	"context"
	"runtime/cgo"
)

// Options are a Manager's callbacks. Calls that run at once may call them at once.
type Options struct {
	// Approver decides whether a command may have more than the policy gives. It gets the context
	// of the call that waits for the answer, and should return when that is done. A panic counts
	// as a refusal, and so does having no approver.
	Approver func(context.Context, *Request) bool
	// Logger gets each set-up step under "debug: true". A panic in it loses only that line.
	Logger func(line string)
}

// Request is what an approver is asked. The command's author chose much of it, so escape what you
// show.
type Request struct {
	// These are the spec's.
	Args          []string
	Dir           string
	Risk          Risk
	Justification string
	// Grants are the settings to add, all or none. "backend=none" stands for no sandbox at all.
	Grants []string
	// Denied is the run that needed them, if the command is to run again.
	Denied *Result
	// Waiting is the call that waits for this answer, under the key ask.
	Waiting *Denial
}

// caller is one call into the library, as its callbacks see it.
type caller struct {
	ctx      context.Context
	options  Options
	panicked any
}

// call makes a call that may call back.
func (o Options) call(ctx context.Context, function func(C.uintptr_t, errOut) C.int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &caller{ctx: ctx, options: o}
	handle := cgo.NewHandle(c)
	defer handle.Delete()
	err := call(func(e errOut) C.int { return function(C.uintptr_t(handle), e) })
	switch {
	case err != nil && c.panicked != nil:
		return errorf(ErrRefused, "the approver panicked: %v", c.panicked)
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	}
	return err
}

// contain uses another goroutine, so that neither a panic nor runtime.Goexit unwinds through C.
func contain(callback func()) (panicked any) {
	done := make(chan any)
	go func() {
		defer func() { done <- recover() }()
		callback()
	}()
	return <-done
}

//export sbxgoApprove
func sbxgoApprove(handle C.uintptr_t, spec *C.sbx_spec, grants **C.char, denied *C.sbx_result) C.bool {
	c := cgo.Handle(handle).Value().(*caller)
	request := &Request{
		Args:          goStrings(C.sbx_spec_argv(spec)),
		Dir:           C.GoString(C.sbx_spec_cwd(spec)),
		Risk:          Risk(C.sbx_spec_risk(spec)),
		Justification: C.GoString(C.sbx_spec_justification(spec)),
		Grants:        goStrings(grants),
	}
	if denied != nil {
		request.Denied = copyResult(denied)
	}
	approved := false
	c.panicked = contain(func() { approved = c.options.Approver(c.ctx, request) && c.ctx.Err() == nil })
	return C.bool(approved)
}

//export sbxgoLog
func sbxgoLog(handle C.uintptr_t, line *C.char) {
	c, text := cgo.Handle(handle).Value().(*caller), C.GoString(line)
	contain(func() { c.options.Logger(text) })
}
