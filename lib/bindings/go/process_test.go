package sbx_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"libsbx/sbx"
)

func TestPipesCarryAConversation(t *testing.T) {
	spec := sh("cat; echo last; echo done >&2")
	spec.Stdin, spec.Stdout = sbx.Pipe, sbx.Pipe
	process := must(newScratch(t).manager(nil).Start(background, spec))
	defer process.Close()
	equal(t, process.Stderr, nil)
	stdout := bufio.NewReader(process.Stdout)
	must(process.Stdin.WriteString("ping\n"))
	equal(t, readLine(stdout), "ping")

	ok(process.Stdout.SetReadDeadline(time.Now()))
	fails(t, second(stdout.ReadByte()), os.ErrDeadlineExceeded, "")
	ok(process.Stdout.SetReadDeadline(time.Time{}))

	ok(process.Stdin.Close())
	equal(t, string(must(process.Wait()).Stderr), "done\n")
	equal(t, readAll(stdout), "last\n")
}

func TestEventsArriveDuringAndAfterWait(t *testing.T) {
	s := newScratch(t)
	spec := sh("touch ../outside/x; read line; touch ../outside/y")
	spec.Stdin = sbx.Pipe
	process := must(s.manager(nil).Start(background, spec))
	defer process.Close()
	ended := make(chan *sbx.Result)
	go func() { ended <- must(process.Wait()) }()

	event := must(process.NextEvent())
	equal(t, event.Type, sbx.EventDenial)
	equal(t, event.Denial.Target, s.path("outside/x"))
	equal(t, event.Grant, s.grant())
	equal(t, event.Denial.Rule, "write: no entry covers it")
	ok(process.Stdin.Close())
	equal(t, len((<-ended).Denials), 2)
	equal(t, must(process.NextEvent()).Denial.Target, s.path("outside/y"))
	equal(t, second(process.NextEvent()), io.EOF)
}

func TestStreamCanBeAFile(t *testing.T) {
	reader, writer, err := os.Pipe()
	ok(err)
	defer reader.Close()
	spec := sh("echo through")
	spec.Stdout = sbx.File(writer)
	equal(t, must(newScratch(t).manager(nil).Run(background, spec)).Success(), true)
	ok(writer.Close())
	equal(t, readAll(reader), "through\n")
}

func TestTerminalCanBeResized(t *testing.T) {
	spec := sh("stty -echo; stty size; read line; stty size")
	spec.Terminal, spec.Stdin, spec.Stdout = &sbx.Size{Rows: 24, Columns: 80}, sbx.Pipe, sbx.Pipe
	process := must(newScratch(t).manager(nil).Start(background, spec))
	defer process.Close()
	terminal := bufio.NewReader(process.Stdout)
	equal(t, readLine(terminal), "24 80")
	ok(process.Resize(sbx.Size{Rows: 50, Columns: 132}))
	must(process.Stdin.WriteString("\n"))
	equal(t, readLine(terminal), "50 132")
}

func TestTerminalWithoutInputReachesItsEnd(t *testing.T) {
	spec := sh("cat; test -t 0 && echo terminal")
	spec.Terminal, spec.Timeout = &sbx.Size{Rows: 24, Columns: 80}, 2*time.Minute
	equal(t, string(must(newScratch(t).manager(nil).Run(background, spec)).Stdout), "terminal\r\n")
}

func TestCancellingEndsTheTree(t *testing.T) {
	for _, prefix := range []string{"", "trap '' TERM; "} {
		ctx, cancel := context.WithCancel(background)
		process, stdout := newScratch(t).start(ctx, prefix+tree, "limits.kill_delay=50ms")
		cancel()
		equal(t, readAll(stdout), "")
		result, err := process.Wait()
		equal(t, err, context.Canceled)
		equal(t, result.Outcome, sbx.OutcomeCancelled)
	}
}

func TestCancelledRunKeepsItsOutput(t *testing.T) {
	reader, writer, err := os.Pipe()
	ok(err)
	defer reader.Close()
	defer writer.Close()
	ctx, cancel := context.WithCancel(background)
	go func() {
		defer cancel()
		reader.Read(make([]byte, 1))
	}()
	spec := sh("echo so far; echo >&2; exec sleep 120")
	spec.Stderr = sbx.File(writer)
	result, err := newScratch(t).manager(nil).Run(ctx, spec)
	equal(t, err, context.Canceled)
	equal(t, string(result.Stdout), "so far\n")
}

func TestExpiredContextStartsNothing(t *testing.T) {
	s := newScratch(t)
	env := must(s.manager(nil, s.grant()).Transform(background, escape))
	defer env.Close()
	ctx, cancel := context.WithTimeout(background, 0)
	defer cancel()
	fails(t, second(env.Run(ctx)), context.DeadlineExceeded, "")
	equal(t, s.escaped(), false)
	equal(t, must(env.Run(background)).Success() && s.escaped(), true)
}

func TestCloseEndsTheTreeWhileOthersWait(t *testing.T) {
	process, _ := newScratch(t).start(background, "trap '' TERM; "+tree)
	fails(t, process.Signal(0), sbx.ErrInvalid, "signal")
	results := make(chan *sbx.Result)
	for i := 0; i < 2; i++ {
		go func() { results <- must(process.Wait()) }()
	}
	ok(process.Close())
	result := <-results
	equal(t, result == <-results, true)
	equal(t, result.Signal, int(syscall.SIGKILL))
	equal(t, result.LeftoversKilled > 0, true)
	ok(process.Signal(syscall.SIGTERM))
}

func TestRunsLeaveNoDescriptorOrGoroutine(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	manager, piped := newScratch(t).manager(nil), sh("cat")
	piped.Stdin, piped.Stdout, piped.Stderr = sbx.Pipe, sbx.Pipe, sbx.Pipe
	round := func() int {
		must(manager.Run(ctx, escape))
		ok(must(manager.Start(ctx, piped)).Close())
		return len(must(os.ReadDir("/dev/fd")))
	}
	goroutines, descriptors := runtime.NumGoroutine(), round()
	equal(t, round() <= descriptors, true)
	for deadline := time.Now().Add(time.Minute); runtime.NumGoroutine() > goroutines; {
		equal(t, time.Now().Before(deadline), true)
		time.Sleep(time.Millisecond)
	}
}

func TestObjectsCanBeSharedAndClosedInUse(t *testing.T) {
	manager, policy := newScratch(t).manager(nil), must(sbx.NewPolicy())
	env := must(manager.Transform(background, sh("echo shared")))
	var started, finished sync.WaitGroup
	for i := 0; i < 4; i++ {
		started.Add(1)
		finished.Add(1)
		go func() {
			defer finished.Done()
			ok(policy.Set("deny", "secret"))
			must(manager.Check(sbx.OpWrite, "file"))
			result, err := env.Run(background)
			started.Done()
			for ; err == nil; result, err = env.Run(background) {
				if string(result.Stdout) != "shared\n" {
					t.Errorf("got %+v", result)
				}
				runtime.GC()
			}
			if !errors.Is(err, sbx.ErrInvalid) {
				t.Error(err)
			}
		}()
	}
	started.Wait()
	ok(manager.Close())
	ok(env.Close())
	finished.Wait()
	fails(t, second(manager.Run(background, escape)), sbx.ErrInvalid, "closed")
}
