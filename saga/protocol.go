package saga

import (
	"context"
	"fmt"
)

// Every undo survives a crash in the same way, whatever it restores:
//
//	Announce   before each change, so that a later try knows that it may have been made
//	the change
//	Conclude   once, with the status that the step then has

// Announce marks a step as in doubt and saves it. The change may be made only if it returns nil.
// The step's progress has to hold all that a later try, or a redo, will need.
func Announce(ctx context.Context, journal Journal, step *Step) error {
	step.Progress.InDoubt = true
	if err := journal.Save(ctx, *step); err != nil {
		step.Progress.InDoubt = false
		return fmt.Errorf("the journal could not be written, so the inverse was not sent: %w", err)
	}
	return nil
}

// Conclude saves a step as its undo has left it, even if ctx has ended. If that fails, the step's detail says so.
func Conclude(ctx context.Context, journal Journal, step Step) Step {
	if err := journal.Save(context.WithoutCancel(ctx), step); err != nil {
		step.Detail += "; the journal could not record this: " + err.Error()
	}
	return step
}
