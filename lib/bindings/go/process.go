package sbx

/*
#include <fcntl.h>
#include <sbx.h>

// Not blocking, so that Go's poller serves it and deadlines work.
static int copy_descriptor(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0)
		return -1;
	return fcntl(fd, F_DUPFD_CLOEXEC, 3);
}
*/
import "C"

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
)

// Process is a command while it runs. See sbx_process(3).
type Process struct {
	// The host's end of each stream that is a Pipe, and otherwise nil. A command blocks on a pipe
	// that is not read. With a terminal, Stdin and Stdout are its master, which Linux ends with EIO.
	Stdin, Stdout, Stderr *os.File

	ctx    context.Context
	ref    *ref[*C.sbx_process]
	ended  chan struct{}
	wait   sync.Once
	result *Result
	err    error

	reading   sync.Mutex // held to take an event or the result
	listening atomic.Bool
	unread    []Event // what Wait found
}

func newProcess(ctx context.Context, raw *C.sbx_process, pipes [3]bool) (*Process, error) {
	// No finalizer: a command must not die because its caller kept only a pipe.
	free := func(raw *C.sbx_process) { C.sbx_process_free(raw) }
	p := &Process{ctx: ctx, ref: &ref[*C.sbx_process]{raw: raw, free: free}, ended: make(chan struct{})}
	if err := p.takeStreams(raw, pipes); err != nil {
		p.Close()
		return nil, errorf(ErrSystem, "cannot take over a stream: %v", err)
	}
	if ctx.Done() != nil {
		go p.watch()
	}
	return p, nil
}

func (p *Process) takeStreams(raw *C.sbx_process, pipes [3]bool) error {
	names := [3]string{"|0", "|1", "|2"}
	for i, file := range []**os.File{&p.Stdin, &p.Stdout, &p.Stderr} {
		fd := C.sbx_process_stream_fd(raw, C.sbx_stream(i))
		if fd < 0 {
			continue
		}
		own, err := C.copy_descriptor(fd)
		if own < 0 {
			return err
		}
		C.sbx_process_close_stream(raw, C.sbx_stream(i))
		*file = os.NewFile(uintptr(own), names[i])
	}
	if p.Stdin == nil || pipes[C.SBX_STDIN] {
		return nil
	}
	// A terminal that was given no input, which Ctrl-D ends. That fails only if the run is over.
	_, _ = p.Stdin.WriteString("\x04")
	terminal := p.Stdin
	p.Stdin = nil
	return terminal.Close()
}

func (p *Process) watch() {
	select {
	case <-p.ctx.Done():
		// If the helper is out of reach, Wait says so.
		_ = p.tell(func(raw *C.sbx_process, e errOut) C.int { return C.sbx_process_cancel(raw, e) })
	case <-p.ended:
	}
}

// Wait waits until the command is gone, and outside a Sandbox all that it started too. It gives the
// same answer each time. If the context ended the run, it returns the context's error along with the
// Result so far. The pipes stay open, so that what is left in them can be read.
func (p *Process) Wait() (*Result, error) {
	p.wait.Do(func() {
		var raw *C.sbx_result
		p.err = p.ref.use(func(process *C.sbx_process) error {
			defer close(p.ended)
			return p.awaitResult(process, &raw)
		})
		p.ref.close()
		if p.err != nil {
			return
		}
		if p.result = takeResult(raw); p.result.Outcome == OutcomeCancelled {
			p.err = p.ctx.Err()
		}
	})
	return p.result, p.err
}

// Signal sends a signal to the command alone. Once the run has ended it does nothing.
func (p *Process) Signal(signal syscall.Signal) error {
	return p.tell(func(raw *C.sbx_process, e errOut) C.int {
		return C.sbx_process_signal(raw, C.int(signal), e)
	})
}

// Resize changes the size of the terminal. Once the run has ended it does nothing.
func (p *Process) Resize(size Size) error {
	return p.tell(func(raw *C.sbx_process, e errOut) C.int {
		return C.sbx_process_resize(raw, C.uint(size.Rows), C.uint(size.Columns), e)
	})
}

// Close kills whatever still runs, waits until it is gone, and closes the pipes.
func (p *Process) Close() error {
	// Freeing would kill it too, but not while another goroutine waits. The tree ends with the command.
	err := p.Signal(syscall.SIGKILL)
	if err == nil {
		_, _ = p.Wait()
	}
	p.ref.close()
	for _, file := range []*os.File{p.Stdin, p.Stdout, p.Stderr} {
		file.Close() // it may be nil, or closed already
	}
	return err
}

func (p *Process) tell(function func(*C.sbx_process, errOut) C.int) error {
	if p.ref == nil || !p.ref.acquire() {
		return nil
	}
	defer p.ref.release()
	return call(func(e errOut) C.int { return function(p.ref.raw, e) })
}
