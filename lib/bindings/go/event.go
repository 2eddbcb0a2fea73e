package sbx

/*
#include <poll.h>
#include <sbx.h>

// The caller looks for itself what there is, so a failure only makes it look early.
static void await_news(const sbx_process *process)
{
	poll(&(struct pollfd){sbx_process_fd(process), POLLIN, 0}, 1, -1);
}
*/
import "C"

import (
	"errors"
	"io"
	"time"
)

// EventType is what an Event tells of.
type EventType int

// Later releases may add types.
const (
	EventDenial EventType = C.SBX_EVENT_DENIAL // an access is refused for the first time
	EventListen EventType = C.SBX_EVENT_LISTEN // a TCP server starts
	EventAsk    EventType = C.SBX_EVENT_ASK    // under the key ask, a refused call waits for Process.Answer
)

// Event is something that happens while a command runs. See sbx_event(3).
type Event struct {
	Type     EventType
	ID       int64   // a question's
	Denial   *Denial // nil unless an access was refused, or waits
	Port     int     // a server's
	HostPort int     // the host's port that leads to it, or 0
	Grant    string  // a KEY=VALUE setting that would allow the access or publish the port
}

const (
	errAgain Code = C.SBX_EAGAIN
	// An unread event keeps the descriptor readable, so Wait pauses before it polls again.
	eventPause = 20 * time.Millisecond
)

// NextEvent waits for the oldest event that has not been read, and returns io.EOF after the last.
// It may be called during and after Wait.
func (p *Process) NextEvent() (Event, error) {
	p.listening.Store(true)
	// Once Wait has freed the process, the rest of its events are in unread.
	var raw *C.sbx_process
	if p.ref != nil && p.ref.acquire() {
		defer p.ref.release()
		raw = p.ref.raw
	}
	for {
		if event, err := p.tryEvent(raw); !errors.Is(err, errAgain) {
			return event, err
		}
		C.await_news(raw)
	}
}

func (p *Process) tryEvent(raw *C.sbx_process) (Event, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	if len(p.unread) > 0 {
		event := p.unread[0]
		p.unread = p.unread[1:]
		return event, nil
	}
	if raw == nil {
		return Event{}, io.EOF
	}
	return takeEvent(raw)
}

func takeEvent(process *C.sbx_process) (Event, error) {
	var raw *C.sbx_event
	if err := call(func(e errOut) C.int { return C.sbx_process_next_event(process, &raw, e) }); err != nil {
		return Event{}, err
	}
	if raw == nil {
		return Event{}, io.EOF
	}
	defer C.sbx_event_free(raw)
	event := Event{
		Type:     EventType(C.sbx_event_type(raw)),
		ID:       int64(C.sbx_event_id(raw)),
		Port:     int(C.sbx_event_port(raw)),
		HostPort: int(C.sbx_event_host_port(raw)),
		Grant:    C.GoString(C.sbx_event_grant(raw)),
	}
	if lent := C.sbx_event_denial(raw); lent != nil {
		denial := copyDenial(lent)
		event.Denial = &denial
	}
	return event, nil
}

// awaitResult waits outside the library, so that another goroutine can read events meanwhile.
func (p *Process) awaitResult(raw *C.sbx_process, result **C.sbx_result) error {
	for {
		C.await_news(raw)
		if err := p.tryResult(raw, result); !errors.Is(err, errAgain) {
			return err
		}
		if p.listening.Load() {
			time.Sleep(eventPause)
		}
	}
}

func (p *Process) tryResult(raw *C.sbx_process, result **C.sbx_result) error {
	p.reading.Lock()
	defer p.reading.Unlock()
	err := call(func(e errOut) C.int { return C.sbx_process_wait(raw, 0, result, e) })
	for !errors.Is(err, errAgain) {
		event, end := takeEvent(raw)
		if end != nil {
			break
		}
		p.unread = append(p.unread, event)
	}
	return err
}
