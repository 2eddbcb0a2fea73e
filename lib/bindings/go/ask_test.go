package sbx_test

import (
	"context"
	"testing"

	"libsbx/sbx"
)

var twoFiles = sh("true >../outside/x; true >../outside/y")

func TestACallWaitsForItsAnswer(t *testing.T) {
	for _, c := range []struct {
		answer        sbx.Answer
		grant         string
		questions     int
		valid, allows bool
	}{
		{sbx.AnswerNo, "", 1, true, false},
		{sbx.AnswerOnce, "", 2, true, true},
		{sbx.AnswerAlways, "write=../outside", 1, true, true},
		{sbx.AnswerAlways, "write=../outside\x00/y", 1, false, false},
	} {
		s := newScratch(t)
		process := must(s.manager(nil, "ask=true").Start(background, twoFiles))
		defer process.Close()
		asked := 0
		for event, err := process.NextEvent(); err == nil; event, err = process.NextEvent() {
			if event.Type == sbx.EventAsk {
				asked++
				equal(t, event.Denial.Grant, s.grant())
				equal(t, process.Answer(event.ID, c.answer, c.grant) == nil, c.valid)
			}
		}
		equal(t, must(process.Wait()).Success(), c.allows)
		equal(t, asked, c.questions)
		equal(t, s.escaped(), c.allows)
	}
}

func TestRunAsksWhileTheCallWaits(t *testing.T) {
	s := newScratch(t)
	panics := &sbx.Options{Approver: func(context.Context, *sbx.Request) bool { panic("no") }}
	for _, options := range []*sbx.Options{nil, panics} {
		equal(t, must(s.manager(options, "ask=true").Run(background, twoFiles)).Denied, true)
	}
	equal(t, s.escaped(), false)

	var asked []string
	agrees := &sbx.Options{Approver: func(_ context.Context, request *sbx.Request) bool {
		asked = append(asked, request.Args[0], request.Grants[0], request.Waiting.Target)
		return true
	}}
	equal(t, must(s.manager(agrees, "ask=true").Run(background, twoFiles)).Success(), true)
	equal(t, asked, []string{"sh", s.grant(), s.path("outside/x")})
}

func TestTheApproversContextEndsWithTheRun(t *testing.T) {
	s := newScratch(t)
	ponders := &sbx.Options{Approver: func(ctx context.Context, _ *sbx.Request) bool {
		<-ctx.Done()
		return true
	}}
	manager := s.manager(ponders, "ask=true", "limits.ask_timeout=100ms")
	equal(t, must(manager.Run(background, twoFiles)).Denied, true)
}

func TestAdviceComesWithAGrantThatGivesMore(t *testing.T) {
	s := newScratch(t)
	manager := s.manager(nil)
	advice := must(manager.Check(sbx.OpWrite, s.path("work/.mcp.json"))).Advice
	equal(t, advice != "", true)
	equal(t, must(manager.Run(background, sh("true >.mcp.json"))).Denials[0].Advice, advice)
}
