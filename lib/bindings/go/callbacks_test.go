package sbx_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"libsbx/sbx"
)

func TestApproverSeesTheDeniedRunAndWidensOnlyTheRetry(t *testing.T) {
	s := newScratch(t)
	var asked sbx.Request
	manager := s.asking(func(_ context.Context, request *sbx.Request) bool {
		asked = *request
		return true
	})
	spec := escape
	spec.Dir, spec.Risk, spec.Justification = ".", sbx.RiskHigh, "a cache"
	equal(t, must(manager.RunEscalating(background, spec)).Success() && s.escaped(), true)
	equal(t, asked.Denied.Denials[0].Target, s.path("outside/x"))
	equal(t, asked, sbx.Request{
		Args: spec.Args, Dir: ".", Risk: sbx.RiskHigh, Justification: "a cache",
		Grants: []string{s.grant()}, Denied: asked.Denied,
	})
	equal(t, must(manager.Run(background, spec)).Denied, true)
}

func TestAnythingButAYesRefuses(t *testing.T) {
	s, requesting := newScratch(t), escape
	requesting.Grants = []string{s.grant()}
	for _, c := range []struct {
		mention string
		ask     func(context.Context, *sbx.Request) bool
	}{
		{"no approver", nil},
		{"refused", func(context.Context, *sbx.Request) bool { return false }},
		{"on purpose", func(context.Context, *sbx.Request) bool { panic("on purpose") }},
		{"refused", func(context.Context, *sbx.Request) bool { runtime.Goexit(); return true }},
	} {
		manager := s.asking(c.ask)
		result := must(manager.RunEscalating(background, escape))
		equal(t, result.Denied && strings.Contains(strings.Join(result.Warnings, " "), c.mention), true)
		fails(t, second(manager.Run(background, requesting)), sbx.ErrRefused, c.mention)
		equal(t, s.escaped(), false)
	}
}

func TestCancellingOverridesALateYes(t *testing.T) {
	s := newScratch(t)
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	result, err := s.asking(func(ctx context.Context, _ *sbx.Request) bool {
		cancel()
		<-ctx.Done()
		return true
	}).RunEscalating(ctx, escape)
	equal(t, err, context.Canceled)
	equal(t, result.Denied && !s.escaped(), true)
}

func TestApproversOverlapWithTheirOwnContextsAndMayCallIn(t *testing.T) {
	type key struct{}
	const calls = 4
	s := newScratch(t)
	var inside sync.WaitGroup
	inside.Add(calls)
	var manager *sbx.Manager
	manager = s.asking(func(ctx context.Context, request *sbx.Request) bool {
		inside.Done()
		inside.Wait()
		nested := must(manager.Run(ctx, sh("true")))
		return nested.Success() && request.Denied == nil && ctx.Value(key{}) == request.Justification
	})
	errs := make(chan error)
	for i := 0; i < calls; i++ {
		spec := escape
		spec.Grants, spec.Justification = []string{s.grant()}, strconv.Itoa(i)
		ctx := context.WithValue(background, key{}, spec.Justification)
		go func() { errs <- second(manager.Run(ctx, spec)) }()
	}
	for i := 0; i < calls; i++ {
		equal(t, <-errs, nil)
	}
	equal(t, s.escaped(), true)
}

func TestExecEnvKeepsItsCallbacks(t *testing.T) {
	s, steps := newScratch(t), 0
	manager := s.manager(&sbx.Options{
		Approver: func(context.Context, *sbx.Request) bool { return true },
		Logger:   func(string) { steps++; panic("on purpose") },
	}, "debug=true")
	env := must(manager.Transform(background, escape))
	ok(manager.Close())
	denied := must(env.Run(background))
	runtime.GC()
	retry := must(env.Escalate(background, denied))
	defer retry.Close()
	ok(env.Close())
	equal(t, retry.Grants, []string{s.grant()})
	steps = 0
	result := must(retry.Run(background))
	equal(t, result.Success() && s.escaped() && steps > 0, true)
	fails(t, second(retry.Escalate(background, result)), sbx.ErrRefused, "denial")
}
