package sbx

// #include <sbx.h>
import "C"

import "context"

// Answer is what the host says to an EventAsk.
type Answer int

// The answers.
const (
	AnswerNo     Answer = C.SBX_ANSWER_NO     // the call fails, as does each later one that needs its grant
	AnswerOnce   Answer = C.SBX_ANSWER_ONCE   // that call completes
	AnswerAlways Answer = C.SBX_ANSWER_ALWAYS // the sandbox has the grant for the rest of its life
)

// Answer answers the question with that ID. With AnswerAlways, a grant that is not empty replaces
// the suggested one. An answer that fails is a no. Once the run has ended it does nothing.
func (p *Process) Answer(id int64, answer Answer, grant string) error {
	var a arena
	defer a.free()
	var text *C.char
	if grant != "" {
		text = a.str(grant, "the grant")
	}
	if a.err == nil && (answer < AnswerNo || answer > AnswerAlways) {
		a.err = errorf(ErrInvalid, "there is no answer %d", answer)
	}
	if a.err != nil {
		answer, text = AnswerNo, nil
	}
	err := p.tell(func(raw *C.sbx_process, e errOut) C.int {
		p.reading.Lock()
		defer p.reading.Unlock()
		return C.sbx_process_answer(raw, C.int64_t(id), C.sbx_answer(answer), text, e)
	})
	if a.err != nil {
		return a.err
	}
	return err
}

func (s Spec) request() Request {
	args := append([]string(nil), s.Args...)
	return Request{Args: args, Dir: s.Dir, Risk: s.Risk, Justification: s.Justification}
}

// serve waits for the process and answers its questions. The approver's context ends with the run.
func (x *ExecEnv) serve(ctx context.Context, process *Process) (*Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		_, _ = process.Wait()
	}()
	for ctx.Err() == nil {
		event, err := process.NextEvent()
		if err != nil {
			break
		}
		if event.Type == EventAsk {
			// If that fails, it is a no.
			_ = process.Answer(event.ID, x.consult(ctx, event), "")
		}
	}
	return process.Wait()
}

func (x *ExecEnv) consult(ctx context.Context, question Event) Answer {
	request, answer := x.request, AnswerNo
	request.Args = append([]string(nil), request.Args...)
	request.Grants, request.Waiting = []string{question.Grant}, question.Denial
	if x.options.Approver != nil && ctx.Err() == nil {
		contain(func() {
			if x.options.Approver(ctx, &request) && ctx.Err() == nil {
				answer = AnswerAlways
			}
		})
	}
	return answer
}
