// Package sbx runs commands under a sandbox policy, and reports what was blocked.
//
// A Policy makes a Manager, which turns a Spec into an ExecEnv. Running that gives a Result, even
// if the command fails; an error means that the call itself failed or was cancelled. Each run has
// a sandbox of its own, unless it is made in a Sandbox. Every method may be called from several
// goroutines at once. libsbx(3) and sbx-policy(5) give the rules.
package sbx

// #cgo pkg-config: libsbx
// #include <sbx.h>
import "C"

// Version returns the release of the library that is loaded, as MAJOR.MINOR.PATCH.
func Version() string { return C.GoString(C.sbx_version()) }
