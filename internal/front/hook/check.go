package hook

// A Check is an answer that doctor asks for, to see whether it reaches the client. The hook starts as for any event, and journals nothing.
type Check string

// The checks.
const (
	CheckPass Check = "pass"
	CheckDeny Check = "deny"
)

// CheckKey is the member of an event that names a check. No agent can set it.
const CheckKey = "chronoguard_check"

// CheckReason is that of the denial.
const CheckReason = "this is a check"

func (h *Hook) answerCheck(event Event) error {
	if event.Check == CheckPass {
		return nil
	}
	return h.Client.Deny(h.Out, event, CheckReason)
}
