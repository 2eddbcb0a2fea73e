package sbx_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"libsbx/sbx"
)

var (
	background = context.Background()
	escape     = sbx.Spec{Args: []string{"touch", "../outside/x"}}
)

// must is for set-up, where a panic names the line well enough.
func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func fails(t *testing.T, err, want error, mention string) {
	t.Helper()
	if !errors.Is(err, want) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got error %v, want %v with %q", err, want, mention)
	}
}

func second[T any](_ T, err error) error { return err }

func sh(script string) sbx.Spec { return sbx.Spec{Args: []string{"sh", "-c", script}} }

// scratch is a workspace, and beside it a folder that commands may not write.
type scratch struct {
	t    *testing.T
	root string
}

func newScratch(t *testing.T) scratch {
	s := scratch{t, must(filepath.EvalSymlinks(t.TempDir()))}
	ok(os.Mkdir(s.path("work"), 0o700))
	ok(os.Mkdir(s.path("outside"), 0o700))
	return s
}

func (s scratch) path(name string) string { return filepath.Join(s.root, name) }
func (s scratch) grant() string           { return "write=" + s.path("outside") + "/" }
func (s scratch) escaped() bool           { return second(os.Stat(s.path("outside/x"))) == nil }

func (s scratch) manager(options *sbx.Options, settings ...string) *sbx.Manager {
	policy := must(sbx.NewPolicy())
	ok(policy.Set("workspace", s.path("work")))
	if len(settings) == 0 || settings[0] != "backend=none" {
		ok(policy.Set("tmp", "none"))
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		ok(policy.Set(key, value))
	}
	manager := must(sbx.NewManager(policy, options))
	s.t.Cleanup(func() { manager.Close() })
	return manager
}

func (s scratch) asking(ask func(context.Context, *sbx.Request) bool) *sbx.Manager {
	return s.manager(&sbx.Options{Approver: ask})
}

// tree is a command and its child, either of which would print if it lived long enough.
const tree = "(echo ready; sleep 120 && echo child) & sleep 120 && echo parent"

func (s scratch) start(ctx context.Context, script string, settings ...string) (*sbx.Process, io.Reader) {
	spec := sh(script)
	spec.Stdout = sbx.Pipe
	process := must(s.manager(nil, settings...).Start(ctx, spec))
	s.t.Cleanup(func() { process.Close() })
	stdout := bufio.NewReader(process.Stdout)
	equal(s.t, readLine(stdout), "ready")
	return process, stdout
}

func readLine(reader *bufio.Reader) string { return strings.TrimSpace(must(reader.ReadString('\n'))) }
func readAll(reader io.Reader) string      { return string(must(io.ReadAll(reader))) }
