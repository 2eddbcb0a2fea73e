package sbx

// #include <stdlib.h>
import "C"

import (
	"strconv"
	"strings"
	"unsafe"
)

// arena holds the C strings for a series of calls, which stops at the first error.
type arena struct {
	held []*C.char
	err  error
}

// str records an error for a NUL, where C would cut the string short. The message leaves the value
// out, since it may be a secret.
func (a *arena) str(value, what string) *C.char {
	if a.err == nil && strings.IndexByte(value, 0) >= 0 {
		a.err = errorf(ErrInvalid, "%s contains a NUL byte", what)
	}
	text := C.CString(value)
	a.held = append(a.held, text)
	return text
}

// call needs its strings made beforehand, so that a bad one never reaches the library.
func (a *arena) call(function func(errOut) C.int) error {
	if a.err == nil {
		a.err = call(function)
	}
	return a.err
}

func (a *arena) free() {
	for _, text := range a.held {
		C.free(unsafe.Pointer(text))
	}
}

func goStrings(list **C.char) []string {
	var items []string
	for ; *list != nil; list = (**C.char)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(*list))) {
		items = append(items, C.GoString(*list))
	}
	return items
}

// lend is for a call that does not keep the bytes.
func lend(bytes []byte) (unsafe.Pointer, C.size_t) {
	if len(bytes) == 0 {
		return nil, 0
	}
	return unsafe.Pointer(&bytes[0]), C.size_t(len(bytes))
}

func nameOf(name *C.char, value int) string {
	if name == nil {
		return strconv.Itoa(value)
	}
	return C.GoString(name)
}
