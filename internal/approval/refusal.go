package approval

// A Decision is what became of a call, as the audit log has it.
type Decision string

// The decisions. After the first two the call runs, and after the third it may.
const (
	Allowed   Decision = "allowed"
	Approved  Decision = "approved"
	Asked     Decision = "asked" // the client's own dialog has the last word, and a later record says what that was
	Denied    Decision = "denied"
	Pending   Decision = "pending" // nobody decided during the hold, and the request is still open
	Expired   Decision = "expired"
	Withdrawn Decision = "withdrawn"
	Refused   Decision = "refused" // the guard itself could not let it run
)

// A Refusal is why a call did not run.
type Refusal struct {
	Decision Decision
	// Reason is for the agent. It completes the sentence "The call was not run: …".
	Reason string
}

func (r Refusal) Error() string { return r.Reason }
