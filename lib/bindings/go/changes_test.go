package sbx_test

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"libsbx/sbx"
)

const odd = "odd\xff"

func (s scratch) edit(mode string) (*sbx.Manager, *sbx.Result) {
	ok(os.WriteFile(s.path("work/"+odd), []byte("odd\n"), 0o600))
	manager := s.manager(nil, "changes="+mode, "state="+s.path("state"))
	result, err := manager.Run(background, sh(`rm odd*; printf '\377\n' >added`))
	if mode == "stage" && errors.Is(err, sbx.ErrUnsupported) {
		s.t.Skip(err)
	}
	ok(err)
	equal(s.t, result.Changes, []sbx.Change{{Path: "added", Kind: sbx.ChangeAdded}, {Path: odd, Kind: sbx.ChangeDeleted}})
	return manager, result
}

func (s scratch) read(name string) string { return string(must(os.ReadFile(s.path("work/" + name)))) }

func TestARunIsListedShownAndUndone(t *testing.T) {
	s := newScratch(t)
	manager, result := s.edit("record")
	set := must(manager.OpenChanges(result.ChangesID))
	defer set.Close()
	equal(t, must(set.Changes()), result.Changes)
	equal(t, must(manager.NewestChanges()).ID(), set.ID())
	equal(t, must(manager.ListChanges()), []sbx.ChangeSetStatus{must(set.Status())})
	equal(t, must(set.Status()).ID, result.ChangesID)
	patch := must(set.Diff(&sbx.ChangeOptions{Paths: []string{"added"}}))
	equal(t, bytes.HasSuffix(patch, []byte("\n+\xff\n")), true)
	equal(t, bytes.Contains(must(set.Diff(&sbx.ChangeOptions{Stat: true})), []byte("@@")), false)
	equal(t, must(set.Undo(&sbx.ChangeOptions{Paths: []string{}})), nil)
	fails(t, second(set.Undo(&sbx.ChangeOptions{Paths: []string{"added\x00"}})), sbx.ErrInvalid, "NUL")
	fails(t, second(manager.OpenChanges("")), sbx.ErrInvalid, "")

	ok(os.WriteFile(s.path("work/"+odd), []byte("the host's"), 0o600))
	var conflict *sbx.ConflictError
	equal(t, errors.As(second(set.Undo(nil)), &conflict), true)
	fails(t, conflict, sbx.ErrRefused, "odd")
	equal(t, conflict.Paths, []string{odd})
	made := must(set.Undo(&sbx.ChangeOptions{Paths: conflict.Paths, Force: true}))
	equal(t, s.read(odd)+s.read("added"), "odd\n\xff\n")
	must(made.Undo(nil))
	equal(t, s.read(odd), "the host's")

	ok(set.Drop())
	fails(t, second(manager.OpenChanges(set.ID())), sbx.ErrInvalid, set.ID())
}

func TestAStagedRunIsApplied(t *testing.T) {
	s := newScratch(t)
	manager, result := s.edit("stage")
	equal(t, s.read(odd), "odd\n")
	must(must(manager.OpenChanges(result.ChangesID)).Apply(nil))
	equal(t, s.read("added"), "\xff\n")
}
