package sbx_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"libsbx/sbx"
)

func TestRunGivesBytesAndStatus(t *testing.T) {
	spec := sh("cat; echo oops >&2; exit 3")
	spec.Stdin = sbx.Input("a\x00\xff")
	r := must(newScratch(t).manager(nil).Run(background, spec))
	equal(t, string(r.Stdout), "a\x00\xff")
	equal(t, string(r.Stderr), "oops\n")
	equal(t, []any{r.Outcome, r.ExitCode, r.Status, r.Signal}, []any{sbx.OutcomeExited, 3, 3, 0})
	equal(t, r.Success() || r.Denied || r.Truncated, false)
	equal(t, r.WallTime > 0 && r.MaxRSSKB > 0, true)
}

func TestACutIsCounted(t *testing.T) {
	r := must(newScratch(t).manager(nil, "limits.output=0").Run(background, sh("echo out; echo error >&2")))
	equal(t, []int64{r.StdoutDropped, r.StderrDropped}, []int64{4, 6})
}

func TestADroppedVariableIsNamed(t *testing.T) {
	t.Setenv("APP_URL", "postgres://me:hush@db.test/app")
	r := must(newScratch(t).manager(nil, "env.drop=*", "env.keep=PATH").Run(background, sh("true")))
	equal(t, len(r.EnvDropped), 0)
	r = must(newScratch(t).manager(nil).Run(background, sh("true")))
	equal(t, strings.Contains(strings.Join(r.EnvDropped, " "), "APP_URL"), true)
}

func TestOtherEndingsAreResultsToo(t *testing.T) {
	manager := newScratch(t).manager(nil)
	missing := must(manager.Run(background, sbx.Spec{Args: []string{"./missing"}}))
	equal(t, missing.Outcome.String(), "not_found")
	spec := sh("sleep 120")
	spec.Timeout = time.Nanosecond
	equal(t, must(manager.Run(background, spec)).Outcome, sbx.OutcomeTimeout)
	spec.Timeout = math.MaxInt64
	equal(t, must(manager.Transform(background, spec)).Timeout, spec.Timeout)
}

func TestSpecSettingsReachTheCommand(t *testing.T) {
	s := newScratch(t)
	ok(os.Mkdir(s.path("work/sub"), 0o700))
	spec := sh(`echo "$0 ${PWD##*/} $ODD ${GONE-unset}" >&2`)
	spec.Arg0, spec.Dir, spec.Stderr = "named", "sub", sbx.Merge
	spec.Env, spec.Unset = map[string]string{"ODD": "a=\xff"}, []string{"GONE"}
	env := must(s.manager(nil, "env.set=GONE=here").Transform(background, spec))
	defer env.Close()
	equal(t, string(must(env.Run(background)).Stdout), "named sub a=\xff unset\n")
	equal(t, env.Dir, s.path("work/sub"))
	equal(t, strings.Contains(strings.Join(env.Env, " "), "ODD=a=\xff"), true)
}

// isExpected reports whether the lane lists words from this refusal, as tests/run describes.
func isExpected(refusal error) bool {
	for _, words := range strings.Split(os.Getenv("SBX_TEST_REFUSALS"), "|") {
		if words != "" && strings.Contains(refusal.Error(), words) {
			return true
		}
	}
	return false
}

func TestMountsAreReadOnlyUnlessStated(t *testing.T) {
	s := newScratch(t)
	ok(os.WriteFile(s.path("work/source"), []byte("shown"), 0o600))
	for _, writable := range []bool{false, true} {
		spec := sh("cat target && echo more >>target")
		spec.Mounts = []sbx.Mount{{Source: "source", Target: "target", Writable: writable}}
		result, err := s.manager(nil).Run(background, spec)
		if errors.Is(err, sbx.ErrUnsupported) && isExpected(err) {
			t.Skip(err)
		}
		ok(err)
		equal(t, string(result.Stdout), "shown")
		equal(t, result.Success(), writable)
	}
}

func TestBadInputNamesTheCause(t *testing.T) {
	fails(t, second(sbx.ParsePolicy("netwrok: on")), sbx.ErrPolicy, "netwrok")
	fails(t, must(sbx.NewPolicy()).Set("mode", "lax"), sbx.ErrPolicy, "lax")
	fails(t, second(sbx.NewManager(nil, nil)), sbx.ErrInvalid, "nil")
	fails(t, second(sbx.NewManager(&sbx.Policy{}, nil)), sbx.ErrInvalid, "constructor")

	manager, args := newScratch(t).manager(nil), []string{"true"}
	for mention, spec := range map[string]sbx.Spec{
		"program":    {},
		"negative":   {Args: args, Timeout: -1},
		"use Start":  {Args: args, Stdout: sbx.Pipe},
		"only Stdin": {Args: args, Stdout: sbx.Input("x")},
		"mode":       {Args: args, Stdout: sbx.Merge},
		"descriptor": {Args: args, Stdout: sbx.File(nil)},
		"terminal":   {Args: args, Stdout: sbx.Null, Terminal: &sbx.Size{Rows: 1, Columns: 1}},
	} {
		fails(t, second(manager.Run(background, spec)), sbx.ErrInvalid, mention)
	}
}

func TestNULIsAnError(t *testing.T) {
	const bad = "a\x00b"
	manager, policy, args := newScratch(t).manager(nil), must(sbx.NewPolicy()), []string{"true"}
	run := func(spec sbx.Spec) error { return second(manager.Run(background, spec)) }
	for _, err := range []error{
		second(sbx.ParsePolicy("mode: read-only\x00")),
		second(sbx.LoadPolicy(bad)),
		policy.Set("deny\x00", "a"),
		policy.Set("deny", bad),
		second(manager.Check(sbx.OpRead, bad)),
		run(sbx.Spec{Args: []string{"true", bad}}),
		run(sbx.Spec{Args: args, Arg0: bad}),
		run(sbx.Spec{Args: args, Dir: bad}),
		run(sbx.Spec{Args: args, Env: map[string]string{bad: "a"}}),
		run(sbx.Spec{Args: args, Env: map[string]string{"a": bad}}),
		run(sbx.Spec{Args: args, Unset: []string{bad}}),
		run(sbx.Spec{Args: args, Mounts: []sbx.Mount{{Source: bad, Target: "a"}}}),
		run(sbx.Spec{Args: args, Mounts: []sbx.Mount{{Source: "a", Target: bad}}}),
		run(sbx.Spec{Args: args, Grants: []string{bad}}),
		run(sbx.Spec{Args: args, Justification: bad}),
	} {
		fails(t, err, sbx.ErrInvalid, "NUL")
	}
}

func TestDenialSuggestsTheGrantThatWorks(t *testing.T) {
	s := newScratch(t)
	result := must(s.manager(nil).Run(background, escape))
	equal(t, result.Denied && !s.escaped(), true)
	denial := result.Denials[0]
	equal(t, []any{denial.Op, denial.Target}, []any{sbx.OpWrite, s.path("outside/x")})
	equal(t, must(s.manager(nil, denial.Grant).Run(background, escape)).Success() && s.escaped(), true)
}

func TestCheckAndExplainFollowAPolicyFile(t *testing.T) {
	s := newScratch(t)
	ok(os.WriteFile(s.path("policy"), []byte("{deny: [ledger.db], tmp: none}"), 0o600))
	ok(os.WriteFile(s.path("work/ledger.db"), nil, 0o600))
	policy := must(sbx.LoadPolicy(s.path("policy")))
	ok(policy.Set("workspace", s.path("work")))
	manager := must(sbx.NewManager(policy, nil))
	defer manager.Close()
	equal(t, must(manager.Check(sbx.OpWrite, "new")).Allowed, true)
	secret := must(manager.Check(sbx.OpRead, "ledger.db"))
	equal(t, !secret.Allowed && secret.Grant == "" && strings.Contains(secret.Rule, "deny"), true)
	outside := must(manager.Check(sbx.OpWrite, "../outside/x"))
	equal(t, []string{outside.Target, outside.Grant}, []string{s.path("outside/x"), s.grant()})
	equal(t, strings.Contains(must(manager.Explain()), "ledger.db"), true)
}

func TestSelectionHonoursTheSpec(t *testing.T) {
	s, spec := newScratch(t), sh("true")
	equal(t, must(s.manager(nil).Select(spec)).Level() > sbx.BackendUlimit.Level(), true)
	manager := s.manager(nil, "backend=none")
	equal(t, must(manager.Select(spec)).String(), "none")
	spec.Preference = sbx.PreferenceRequire
	fails(t, second(manager.Select(spec)), sbx.ErrUnsupported, "none")
	var doctor struct{ Version string }
	ok(json.Unmarshal([]byte(must(manager.DoctorJSON())), &doctor))
	equal(t, doctor.Version, sbx.Version())
}

func TestCommandIsConfined(t *testing.T) {
	s := newScratch(t)
	spec := sh(`echo "$WORD" >inside; touch "$OUT"`)
	spec.Env = map[string]string{"WORD": "a=b", "OUT": s.path("outside/x")}
	env := must(s.manager(nil).Transform(background, spec))
	defer env.Close()
	cmd := must(env.Command())
	output, err := cmd.CombinedOutput()
	equal(t, err != nil && !s.escaped(), true)
	equal(t, string(must(os.ReadFile(s.path("work/inside")))), "a=b\n")
	equal(t, env.LikelyDenied(cmd.ProcessState.ExitCode(), output), true)
	equal(t, env.LikelyDenied(1, nil), false)

	control := must(s.manager(nil, "backend=none").Transform(background, spec))
	equal(t, must(control.Command()).Run() == nil && s.escaped(), true)
}

func TestCommandInheritsNothingAndKeepsArg0(t *testing.T) {
	t.Setenv("OF_THE_HOST", "leaked")
	spec := sh("echo $0 ${OF_THE_HOST-unset}")
	spec.Arg0 = "named"
	manager := newScratch(t).manager(nil, "backend=none", "env.inherit=none")
	cmd := must(must(manager.Transform(background, spec)).Command())
	equal(t, string(must(cmd.Output())), "named unset\n")
}

func TestHugeCommandCannotBeExported(t *testing.T) {
	env := must(newScratch(t).manager(nil).Transform(background, sh(strings.Repeat(" ", 7<<20))))
	defer env.Close()
	fails(t, second(env.Command()), sbx.ErrTooBig, "argument list")
}
