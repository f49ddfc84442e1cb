// Package effect is what the readers of SQL and shell report.
package effect

import "github.com/chronoguard/chronoguard/internal/text/plain"

// A Level is how much harm a text can do.
type Level int

// The levels, in rising order.
const (
	Reads Level = iota
	Changes
	Destroys
)

// An Effect is a level and the words that explain it.
type Effect struct {
	Level  Level
	Reason string
	// Unknown is set when the level is Changes only because the text was not understood.
	Unknown bool
}

// Change is an effect that creates or changes something.
func Change(reason string) Effect { return Effect{Level: Changes, Reason: plain.Clip(reason, 160)} }

// Destroy is an effect that loses something.
func Destroy(reason string) Effect { return Effect{Level: Destroys, Reason: plain.Clip(reason, 160)} }

// Unclear is the effect of a text that cannot be shown to be a read.
func Unclear(reason string) Effect {
	return Effect{Level: Changes, Reason: plain.Clip(reason, 160), Unknown: true}
}

// Worse returns the more harmful effect, and of two level ones the better understood.
func (e Effect) Worse(other Effect) Effect {
	if other.Level > e.Level || other.Level == e.Level && e.Unknown && !other.Unknown {
		return other
	}
	return e
}
