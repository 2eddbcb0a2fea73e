package sbx_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"libsbx/sbx"
)

const server = `$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:3000") or die;
	print {$s->accept} "hello"`

func (s scratch) sandbox(name string, settings ...string) *sbx.Sandbox {
	box := must(s.manager(nil, append(settings, "caches=none")...).StartSandbox(background, name))
	s.t.Cleanup(func() {
		box.Stop(background)
		box.Close()
	})
	return box
}

func startIn(ctx context.Context, t *testing.T, box *sbx.Sandbox, script string) (*sbx.Process, io.Reader) {
	spec := sh(script)
	spec.Stdout = sbx.Pipe
	process := must(box.Start(ctx, spec))
	t.Cleanup(func() { process.Close() })
	stdout := bufio.NewReader(process.Stdout)
	equal(t, readLine(stdout), "ready")
	return process, stdout
}

// leave starts a process in the background, and gives a command that succeeds while that lives.
func leave(box *sbx.Sandbox) sbx.Spec {
	return sh("kill -0 " + string(must(box.Run(background, sh("sleep 120 & echo $!"))).Stdout))
}

func TestSandboxKeepsTheBackgroundUntilItStops(t *testing.T) {
	box := newScratch(t).sandbox("")
	alive := leave(box)
	equal(t, must(box.Run(background, alive)).Success(), true)
	status := must(box.Status())
	equal(t, box.Name()+status.Name, "")
	equal(t, [2]int{status.Commands, status.Background}, [2]int{0, 1})
	equal(t, status.Started.IsZero(), false)

	process, stdout := startIn(background, t, box, tree)
	ok(box.Stop(background))
	equal(t, readAll(stdout), "")
	equal(t, must(process.Wait()).Outcome, sbx.OutcomeCancelled)
	fails(t, second(box.Run(background, alive)), sbx.ErrHelper, "ended")
	ok(box.Stop(background))
}

func TestContextAndCloseEndOneCommandOfASandbox(t *testing.T) {
	box := newScratch(t).sandbox("")
	alive := leave(box)
	ctx, cancel := context.WithCancel(background)
	cancelled, _ := startIn(ctx, t, box, tree)
	closed, _ := startIn(background, t, box, tree)
	cancel()
	equal(t, second(cancelled.Wait()), context.Canceled)
	ok(closed.Close())
	equal(t, must(box.Status()).Background, 1)
	equal(t, must(box.Run(background, alive)).Success(), true)
	equal(t, second(box.Run(ctx, alive)), context.Canceled)
}

func TestClosingEndsAPrivateSandboxInUse(t *testing.T) {
	box := newScratch(t).sandbox("")
	helper := must(box.Status()).PID
	_, stdout := startIn(background, t, box, tree)
	var started, finished sync.WaitGroup
	for i := 0; i < 4; i++ {
		started.Add(1)
		finished.Add(1)
		go func(word string) {
			defer finished.Done()
			if result := must(box.Run(background, sh("printf "+word))); string(result.Stdout) != word {
				t.Errorf("got %+v", result)
			}
			started.Done()
			for second(box.Status()) == nil {
				box.Run(background, sh("true"))
			}
		}(strconv.Itoa(i))
	}
	started.Wait()
	ok(syscall.Kill(helper, 0))
	ok(box.Close())
	fails(t, syscall.Kill(helper, 0), syscall.ESRCH, "")
	finished.Wait()
	equal(t, readAll(stdout), "")
	fails(t, box.Stop(background), sbx.ErrInvalid, "closed")
}

func TestNamedSandboxOutlivesItsHandle(t *testing.T) {
	s := newScratch(t)
	t.Setenv("XDG_STATE_HOME", s.path("state"))
	first := s.sandbox("box", "limits.idle_timeout=2m")
	alive := leave(first)
	box := must(sbx.OpenSandbox("box"))
	defer box.Close()
	defer box.Stop(background)
	ok(first.Close())
	equal(t, box.Name(), "box")
	equal(t, must(box.Run(background, alive)).Success(), true)
	list := must(sbx.ListSandboxes())
	equal(t, list, []sbx.SandboxStatus{must(box.Status())})
	equal(t, [2]string{list[0].Name, list[0].Workspace}, [2]string{"box", s.path("work")})
	fails(t, second(s.manager(nil, "caches=none").StartSandbox(background, "box")), sbx.ErrRefused, "box")

	// Neither a context that is done nor a Close calls the stop off.
	ctx, cancel := context.WithCancel(background)
	cancel()
	box.Stop(ctx)
	ok(box.Close())
	equal(t, len(must(sbx.ListSandboxes())), 0)
	fails(t, second(sbx.OpenSandbox("box")), sbx.ErrInvalid, "box")
}

func TestCancelledStartLeavesNoSandbox(t *testing.T) {
	s := newScratch(t)
	t.Setenv("XDG_STATE_HOME", s.path("state"))
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	var steps atomic.Int32
	options := &sbx.Options{Logger: func(string) {
		steps.Add(1)
		cancel()
	}}
	manager := s.manager(options, "debug=true", "caches=none", "limits.idle_timeout=2m")
	equal(t, second(manager.StartSandbox(ctx, "box")), context.Canceled)
	equal(t, steps.Load() > 0, true)
	equal(t, len(must(sbx.ListSandboxes())), 0)
}

func TestSandboxRefusesBadInput(t *testing.T) {
	s := newScratch(t)
	box, asking := s.sandbox(""), escape
	asking.Grants = []string{s.grant()}
	fails(t, second(box.Run(background, asking)), sbx.ErrUnsupported, "grant it to the sandbox")
	fails(t, second(s.manager(nil).StartSandbox(background, "a\x00b")), sbx.ErrInvalid, "NUL")
	fails(t, second(sbx.OpenSandbox("a\x00b")), sbx.ErrInvalid, "NUL")
	fails(t, box.Grant(s.grant()+"\x00"), sbx.ErrInvalid, "NUL")
	fails(t, second(box.HostPort(3000)), sbx.ErrInvalid, "ports=3000")
	fails(t, second(box.HostPort(-1)), sbx.ErrInvalid, "-1")
	fails(t, new(sbx.Sandbox).Stop(background), sbx.ErrInvalid, "constructor")
	ok(new(sbx.Sandbox).Close())
}

func TestGrantReachesARunningCommand(t *testing.T) {
	s := newScratch(t)
	box, spec := s.sandbox(""), sh("touch ../outside/x; read line; touch ../outside/x")
	spec.Stdin = sbx.Pipe
	process := must(box.Start(background, spec))
	defer process.Close()
	event := must(process.NextEvent())
	equal(t, s.escaped(), false)
	ok(box.Grant(event.Grant))
	ok(process.Stdin.Close())
	equal(t, must(process.Wait()).Success() && s.escaped(), true)
	equal(t, must(box.Status()).Grants, []string{s.grant()})
}

func TestHostReachesAServerInASandbox(t *testing.T) {
	box := newScratch(t).sandbox("", "ports=0:3000")
	port := must(box.HostPort(3000))
	equal(t, must(box.Status()).Ports, []sbx.PublishedPort{{Port: 3000, HostPort: port}})
	process := must(box.Start(background, sbx.Spec{Args: []string{"perl", "-MIO::Socket::INET", "-e", server}}))
	defer process.Close()
	event := must(process.NextEvent())
	for event.Type != sbx.EventListen {
		event = must(process.NextEvent())
	}
	equal(t, [2]int{event.Port, event.HostPort}, [2]int{3000, port})
	connection := must(net.DialTimeout("tcp", fmt.Sprint("127.0.0.1:", port), time.Minute))
	defer connection.Close()
	equal(t, readAll(connection), "hello")
}

func TestTerminalInASandboxIsResizedAndInterrupted(t *testing.T) {
	spec := sh("stty -echo; stty size; read line; stty size; read line")
	spec.Terminal, spec.Stdin, spec.Stdout = &sbx.Size{Rows: 24, Columns: 80}, sbx.Pipe, sbx.Pipe
	process := must(newScratch(t).sandbox("").Start(background, spec))
	defer process.Close()
	terminal := bufio.NewReader(process.Stdout)
	equal(t, readLine(terminal), "24 80")
	ok(process.Resize(sbx.Size{Rows: 50, Columns: 132}))
	must(process.Stdin.WriteString("\n"))
	equal(t, readLine(terminal), "50 132")
	must(process.Stdin.WriteString("\x03"))
	equal(t, must(process.Wait()).Signal, int(syscall.SIGINT))
}

func TestSandboxesLeaveNoDescriptor(t *testing.T) {
	manager := newScratch(t).manager(nil)
	round := func() int {
		box := must(manager.StartSandbox(background, ""))
		must(box.Run(background, sh("true")))
		ok(box.Close())
		return len(must(os.ReadDir("/dev/fd")))
	}
	descriptors := round()
	equal(t, round() <= descriptors, true)
}
