package pipelinetest

import (
	"testing"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/targettest"
)

func TestTheTableKeepsTheContract(t *testing.T) {
	targettest.Suite{Forces: true, EndsElsewhere: true, New: func(*testing.T) targettest.Fixture {
		table := NewTable("")
		return targettest.Fixture{
			Open: func() target.Target { return table },
			Tool: "set", Arguments: Set("a", "new").Arguments,
			Write:     func() { table.Set("a", "new") },
			Overwrite: func() { table.Set("a", "theirs") },
			Look:      func() string { return table.Get("a") },
		}
	}}.Run(t)
}
