package sbx

// #include <sbx.h>
import "C"

import (
	"errors"
	"sync"
)

// Change is a path that a command changed.
type Change struct {
	// Path is relative to the workspace, or absolute outside it. The command chose these bytes, so
	// escape them before showing them.
	Path string
	Kind ChangeKind
}

// ChangeSet is what one run changed, or would change. See sbx_changes(3).
type ChangeSet struct {
	id    string
	mutex sync.Mutex // the library does not let threads share a set
	ref   *ref[*C.sbx_changes]
}

// ChangeSetStatus describes a ChangeSet at one moment.
type ChangeSetStatus struct {
	ID          string `json:"id"`
	Origin      string `json:"origin"`      // "record", "stage", "undo" or "apply"
	State       string `json:"state"`       // such as "recorded", "staged" or "partly undone"
	Created     int64  `json:"created"`     // for time.Unix
	Command     string `json:"command"`     // of the run that made it
	Source      string `json:"source"`      // the set whose Undo or Apply made it
	Interrupted bool   `json:"interrupted"` // whether what wrote it was killed
	Count       int    `json:"count"`       // of its paths
}

// ChangeOptions qualifies a call on a ChangeSet. Nil stands for the zero value.
type ChangeOptions struct {
	// Paths are relative to the workspace, and a folder stands for all below it. Nil is the whole
	// set, and an empty slice is none of it.
	Paths []string
	// Force makes Undo and Apply replace what the host has changed, and keep it in the new set.
	Force bool
	// Stat makes Diff give a summary.
	Stat bool
}

// ConflictError says that Undo or Apply changed nothing, since the host has changed these paths.
// It is also ErrRefused.
type ConflictError struct {
	Paths []string
	cause error
}

func (e *ConflictError) Error() string { return e.cause.Error() }

// Unwrap returns the *Error.
func (e *ConflictError) Unwrap() error { return e.cause }

func copyChanges(accessor func(C.size_t, *C.sbx_change_kind) *C.char) (changes []Change) {
	var kind C.sbx_change_kind
	for {
		path := accessor(C.size_t(len(changes)), &kind)
		if path == nil {
			return changes
		}
		changes = append(changes, Change{C.GoString(path), ChangeKind(kind)})
	}
}

func newChangeSet(raw *C.sbx_changes) *ChangeSet {
	if raw == nil {
		return nil
	}
	return &ChangeSet{
		id:  C.GoString(C.sbx_changes_id(raw)),
		ref: newRef(raw, func(raw *C.sbx_changes) { C.sbx_changes_free(raw) }),
	}
}

// OpenChanges opens a set of the manager's workspace. The error is ErrInvalid if there is none with
// that id, as for the empty one of a run that changed nothing.
func (m *Manager) OpenChanges(id string) (*ChangeSet, error) {
	var a arena
	defer a.free()
	return m.openChanges(&a, a.str(id, "the id"))
}

// NewestChanges opens the newest set that is neither undone nor applied, and that no undo made.
func (m *Manager) NewestChanges() (*ChangeSet, error) { return m.openChanges(&arena{}, nil) }

func (m *Manager) openChanges(a *arena, id *C.char) (*ChangeSet, error) {
	var raw *C.sbx_changes
	err := m.ref.use(func(manager *C.sbx_manager) error {
		return a.call(func(e errOut) C.int { return C.sbx_changes_open(manager, id, &raw, e) })
	})
	return newChangeSet(raw), err
}

// ListChanges describes the sets of the manager's workspace, newest first.
func (m *Manager) ListChanges() ([]ChangeSetStatus, error) {
	var list struct {
		Sets []ChangeSetStatus `json:"sets"`
	}
	err := m.ref.use(func(raw *C.sbx_manager) error {
		return callForJSON(&list, func(out **C.char, e errOut) C.int { return C.sbx_changes_list_json(raw, out, e) })
	})
	return list.Sets, err
}

// ID is what OpenChanges and sbx changes take.
func (s *ChangeSet) ID() string { return s.id }

// Changes gives each path, and what happened to it.
func (s *ChangeSet) Changes() (changes []Change, err error) {
	err = s.use(func(raw *C.sbx_changes) error {
		changes = copyChanges(func(index C.size_t, kind *C.sbx_change_kind) *C.char {
			return C.sbx_changes_path(raw, index, kind)
		})
		return nil
	})
	return changes, err
}

// Status describes the set.
func (s *ChangeSet) Status() (status ChangeSetStatus, err error) {
	err = s.use(func(raw *C.sbx_changes) error {
		return callForJSON(&status, func(out **C.char, e errOut) C.int { return C.sbx_changes_json(raw, out, e) })
	})
	return status, err
}

// Diff gives a patch that git apply takes.
func (s *ChangeSet) Diff(options *ChangeOptions) ([]byte, error) {
	var patch string
	err := s.useWith(options, func(raw *C.sbx_changes, paths **C.char, flags C.uint) (err error) {
		patch, err = callForText(func(out **C.char, e errOut) C.int {
			return C.sbx_changes_diff(raw, paths, flags&C.SBX_CHANGES_STAT, out, e)
		})
		return err
	})
	return []byte(patch), err
}

// Undo takes changes back. It gives the set that undoes this, or nil if nothing had to change. If
// the host has changed a path since, the error is a *ConflictError.
func (s *ChangeSet) Undo(options *ChangeOptions) (*ChangeSet, error) {
	return s.carryOut(options, false)
}

// Apply writes staged changes to the host. Otherwise it is like Undo.
func (s *ChangeSet) Apply(options *ChangeOptions) (*ChangeSet, error) {
	return s.carryOut(options, true)
}

// Drop removes the set from the disk, and leaves the workspace as it is.
func (s *ChangeSet) Drop() error {
	return s.use(func(raw *C.sbx_changes) error {
		return call(func(e errOut) C.int { return C.sbx_changes_drop(raw, e) })
	})
}

// Close releases the object, as the garbage collector would. The set stays on the disk.
func (s *ChangeSet) Close() error {
	if s != nil {
		s.ref.close()
	}
	return nil
}

func (s *ChangeSet) carryOut(options *ChangeOptions, applies bool) (*ChangeSet, error) {
	var made *C.sbx_changes
	err := s.useWith(options, func(raw *C.sbx_changes, paths **C.char, flags C.uint) error {
		flags &= C.SBX_CHANGES_FORCE
		return withConflicts(raw, call(func(e errOut) C.int {
			if applies {
				return C.sbx_changes_apply(raw, paths, flags, &made, e)
			}
			return C.sbx_changes_undo(raw, paths, flags, &made, e)
		}))
	})
	return newChangeSet(made), err
}

func withConflicts(raw *C.sbx_changes, err error) error {
	if !errors.Is(err, ErrRefused) || C.sbx_changes_conflict(raw, 0) == nil {
		return err
	}
	conflict := &ConflictError{cause: err}
	for {
		path := C.sbx_changes_conflict(raw, C.size_t(len(conflict.Paths)))
		if path == nil {
			return conflict
		}
		conflict.Paths = append(conflict.Paths, C.GoString(path))
	}
}

func (s *ChangeSet) use(function func(*C.sbx_changes) error) error {
	if s == nil {
		return errorf(ErrInvalid, "the change set is nil")
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.ref.use(function)
}

func (s *ChangeSet) useWith(options *ChangeOptions, function func(*C.sbx_changes, **C.char, C.uint) error) error {
	if options == nil {
		options = &ChangeOptions{}
	}
	var a arena
	defer a.free()
	var paths **C.char
	if options.Paths != nil {
		list := make([]*C.char, len(options.Paths)+1)
		for i, path := range options.Paths {
			list[i] = a.str(path, "a path")
		}
		paths = &list[0]
	}
	if a.err != nil {
		return a.err
	}
	var flags C.uint
	if options.Force {
		flags |= C.SBX_CHANGES_FORCE
	}
	if options.Stat {
		flags |= C.SBX_CHANGES_STAT
	}
	return s.use(func(raw *C.sbx_changes) error { return function(raw, paths, flags) })
}
