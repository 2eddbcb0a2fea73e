package sbx

// #include <sbx.h>
import "C"

// Backend is what confines a command.
type Backend int

// Later releases may add back ends.
const (
	BackendNone     Backend = C.SBX_BACKEND_NONE
	BackendUlimit   Backend = C.SBX_BACKEND_ULIMIT
	BackendSeccomp  Backend = C.SBX_BACKEND_SECCOMP
	BackendSeatbelt Backend = C.SBX_BACKEND_SEATBELT
	BackendDocker   Backend = C.SBX_BACKEND_DOCKER
)

func (b Backend) String() string { return nameOf(C.sbx_backend_name(C.sbx_backend(b)), int(b)) }

// Level is for comparing strength: none < ulimit < seccomp = seatbelt < docker.
func (b Backend) Level() int { return int(C.sbx_backend_level(C.sbx_backend(b))) }

// Outcome is how a run ended.
type Outcome int

// Later releases may add outcomes.
const (
	OutcomeExited        Outcome = C.SBX_OUTCOME_EXITED
	OutcomeSignaled      Outcome = C.SBX_OUTCOME_SIGNALED
	OutcomeTimeout       Outcome = C.SBX_OUTCOME_TIMEOUT
	OutcomeLimit         Outcome = C.SBX_OUTCOME_LIMIT
	OutcomeCancelled     Outcome = C.SBX_OUTCOME_CANCELLED
	OutcomeNotFound      Outcome = C.SBX_OUTCOME_NOT_FOUND
	OutcomeNotExecutable Outcome = C.SBX_OUTCOME_NOT_EXECUTABLE
)

func (o Outcome) String() string { return nameOf(C.sbx_outcome_name(C.sbx_outcome(o)), int(o)) }

// Op is a kind of access.
type Op int

// Later releases may add kinds.
const (
	OpRead    Op = C.SBX_OP_READ
	OpWrite   Op = C.SBX_OP_WRITE
	OpExec    Op = C.SBX_OP_EXEC
	OpNetwork Op = C.SBX_OP_NETWORK // the target is HOST[:PORT]
	OpSocket  Op = C.SBX_OP_SOCKET  // a unix socket
	OpSyscall Op = C.SBX_OP_SYSCALL // occurs in denials, and cannot be checked
)

func (o Op) String() string { return nameOf(C.sbx_op_name(C.sbx_op(o)), int(o)) }

// Risk is the host's rating of a command, for the approver, the audit log and require_for.
type Risk int

// The risks, in rising order.
const (
	RiskUnstated Risk = C.SBX_RISK_UNSTATED
	RiskLow      Risk = C.SBX_RISK_LOW
	RiskMedium   Risk = C.SBX_RISK_MEDIUM
	RiskHigh     Risk = C.SBX_RISK_HIGH
	RiskCritical Risk = C.SBX_RISK_CRITICAL
)

func (r Risk) String() string {
	if r == RiskUnstated {
		return "unstated"
	}
	return nameOf(C.sbx_risk_name(C.sbx_risk(r)), int(r))
}

// Preference says whether a command is to be confined.
type Preference int

// The preferences.
const (
	PreferenceAuto    Preference = C.SBX_PREFERENCE_AUTO    // as the policy says
	PreferenceRequire Preference = C.SBX_PREFERENCE_REQUIRE // refuse none and ulimit
	PreferenceForbid  Preference = C.SBX_PREFERENCE_FORBID  // run unconfined; needs approval
)

// ChangeKind is what happened to a path.
type ChangeKind int

// Later releases may add kinds.
const (
	ChangeAdded    ChangeKind = C.SBX_CHANGE_ADDED
	ChangeModified ChangeKind = C.SBX_CHANGE_MODIFIED
	ChangeDeleted  ChangeKind = C.SBX_CHANGE_DELETED
)

func (k ChangeKind) String() string {
	return nameOf(C.sbx_change_kind_name(C.sbx_change_kind(k)), int(k))
}
