// Command drift-loop shows the package drift inside an agent loop of one's own.
// A fixed list of steps stands in for the model.
//
//	go run ./examples/drift-loop
package main

import (
	"fmt"

	"github.com/chronoguard/chronoguard/drift"
)

func main() {
	var inbox drift.Buffer

	// Whatever hears from other agents only adds to the buffer. It never starts a turn.
	tools := map[string]func() string{
		"read_spec": func() string { return "the spec has 3 sections" },
		"run_tests": func() string {
			inbox.Add(drift.Message{From: "reviewer", Text: "section 2 changed this morning"})
			inbox.Add(drift.Message{From: "lead", Text: "status?"})
			return "41 passed"
		},
		"write_summary": func() string { return "saved" },
	}

	for _, name := range []string{"read_spec", "run_tests", "write_summary"} {
		result := tools[name]()
		// The step is over, so what came meanwhile can ride on its result.
		if block := drift.Format(drift.ToolResultAppendix, inbox.Drain()); block != "" {
			result += "\n" + block
		}
		fmt.Printf("%s → %s\n", name, result)
	}
}
