package sbx

// #include <sbx.h>
import "C"

import (
	"os"
	"runtime"
)

// Stream is where a standard stream leads: a Mode, an Input or a File.
type Stream interface {
	put(*C.sbx_spec, C.sbx_stream, errOut) C.int
}

// Mode is a Stream that needs no more than its name.
type Mode int

// The modes.
const (
	Pipe    Mode = C.SBX_STREAM_PIPE    // a pipe in the Process
	Inherit Mode = C.SBX_STREAM_INHERIT // the host's own
	Null    Mode = C.SBX_STREAM_NULL    // /dev/null
	Merge   Mode = C.SBX_STREAM_MERGE   // standard error only: goes where standard output goes
)

func (m Mode) put(spec *C.sbx_spec, stream C.sbx_stream, e errOut) C.int {
	return C.sbx_spec_set_stream(spec, stream, C.sbx_stream_mode(m), e)
}

// Input is bytes for standard input, followed by the end of the file.
type Input []byte

func (i Input) put(spec *C.sbx_spec, _ C.sbx_stream, e errOut) C.int {
	bytes, length := lend(i)
	return C.sbx_spec_set_input(spec, bytes, length, e)
}

// File gives the command an open file, which the policy does not restrict. An ExecEnv keeps a
// duplicate until it is closed, so the reader of a pipe sees the end only then.
func File(f *os.File) Stream { return file{f} }

type file struct{ *os.File }

func (f file) put(spec *C.sbx_spec, stream C.sbx_stream, e errOut) C.int {
	defer runtime.KeepAlive(f.File)
	// Fd also makes the file block, as commands expect.
	return C.sbx_spec_set_stream_fd(spec, stream, C.int(f.Fd()), e)
}

// putStreams asks for capture outright. sbx_run() would do that, but cannot be cancelled.
func (s *Spec) putStreams(raw *C.sbx_spec) error {
	for i, stream := range []Stream{s.Stdin, s.Stdout, s.Stderr} {
		which := C.sbx_stream(i)
		_, isInput := stream.(Input)
		switch {
		case isInput && which != C.SBX_STDIN:
			return errorf(ErrInvalid, "only Stdin can be an Input")
		case stream == nil && which == C.SBX_STDIN:
			continue
		case stream == nil:
			stream = Mode(C.SBX_STREAM_CAPTURE)
		case s.Terminal != nil && !isInput && (stream != Pipe || which == C.SBX_STDERR):
			return errorf(ErrInvalid, "stream %d cannot lead elsewhere than the terminal", i)
		}
		if err := call(func(e errOut) C.int { return stream.put(raw, which, e) }); err != nil {
			return err
		}
	}
	if s.Terminal == nil {
		return nil
	}
	return call(func(e errOut) C.int {
		return C.sbx_spec_set_pty(raw, C.uint(s.Terminal.Rows), C.uint(s.Terminal.Columns), e)
	})
}

// pipes says which streams the caller has to serve.
func (s *Spec) pipes() [3]bool {
	return [3]bool{s.Stdin == Pipe, s.Stdout == Pipe, s.Stderr == Pipe}
}
