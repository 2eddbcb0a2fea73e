package sbx

import (
	"runtime"
	"sync"
)

// ref owns an object of the library. It is freed once it is closed and no call is using it, so
// closing never blocks and never pulls it from under a call. A nil ref counts as closed.
type ref[P any] struct {
	raw    P
	free   func(P)
	mutex  sync.Mutex
	users  int
	closed bool
}

// newRef leaves the object to the garbage collector, unless it is closed first.
func newRef[P any](raw P, free func(P)) *ref[P] {
	r := &ref[P]{raw: raw, free: free}
	runtime.SetFinalizer(r, (*ref[P]).close)
	return r
}

func (r *ref[P]) use(function func(P) error) error {
	if r == nil || !r.acquire() {
		return errorf(ErrInvalid, "the object is closed, or was not made by its constructor")
	}
	defer r.release()
	return function(r.raw)
}

func (r *ref[P]) acquire() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.closed {
		r.users++
	}
	return !r.closed
}

func (r *ref[P]) release() {
	r.mutex.Lock()
	r.users--
	last := r.closed && r.users == 0
	r.mutex.Unlock()
	if last {
		r.free(r.raw)
	}
}

func (r *ref[P]) close() {
	if r == nil || !r.acquire() {
		return
	}
	r.mutex.Lock()
	r.closed = true
	r.mutex.Unlock()
	r.release()
}
