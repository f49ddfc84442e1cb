// Package seeded fixes the seed of property tests that import it, so that a
// run can be repeated. RAPID_SEED or -rapid.seed chooses another.
package seeded

import (
	"cmp"
	"flag"
	"os"

	_ "pgregory.net/rapid" // defines the flags
)

func init() {
	for name, value := range map[string]string{"rapid.seed": cmp.Or(os.Getenv("RAPID_SEED"), "1"), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}
