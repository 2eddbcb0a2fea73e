package sbx

// #include <sbx.h>
import "C"

import "fmt"

// Code is the class of an Error, for errors.Is. See sbx_error(3).
type Code int

// Later releases may add codes.
const (
	ErrInvalid     Code = C.SBX_EINVAL       // a bad argument, or a closed object
	ErrNoMemory    Code = C.SBX_ENOMEM       // out of memory
	ErrSystem      Code = C.SBX_ESYSTEM      // a system call failed in the host
	ErrPolicy      Code = C.SBX_EPOLICY      // a bad key, value, file or path in the policy
	ErrUnsupported Code = C.SBX_EUNSUPPORTED // the policy cannot be enforced here
	ErrHelper      Code = C.SBX_EHELPER      // sbx-helper is missing, mismatched or dead
	ErrSetup       Code = C.SBX_ESETUP       // building the sandbox failed, and nothing ran
	ErrRefused     Code = C.SBX_EREFUSED     // the policy or the approver said no
	ErrTooBig      Code = C.SBX_ETOOBIG      // the ExecEnv does not fit an argument list
)

// Error returns the name of the constant in C, such as "SBX_EPOLICY".
func (c Code) Error() string { return nameOf(C.sbx_error_name(C.int(c)), int(c)) }

// Error says why a call failed.
type Error struct {
	Code Code
	// Message may quote paths and values, so escape it before showing it on a terminal.
	Message string
}

func (e *Error) Error() string { return "sbx: " + e.Message }

// Unwrap returns the Code.
func (e *Error) Unwrap() error { return e.Code }

func errorf(code Code, format string, values ...any) error {
	return &Error{code, fmt.Sprintf(format, values...)}
}

// errOut is the last argument of a fallible function.
type errOut = **C.sbx_error

func call(function func(errOut) C.int) error {
	var failure *C.sbx_error
	code := function(&failure)
	if code >= 0 {
		return nil
	}
	defer C.sbx_error_free(failure)
	return &Error{Code(code), C.GoString(C.sbx_error_message(failure))}
}

func callForText(function func(**C.char, errOut) C.int) (string, error) {
	var text *C.char
	err := call(func(e errOut) C.int { return function(&text, e) })
	defer C.sbx_string_free(text)
	return C.GoString(text), err
}
