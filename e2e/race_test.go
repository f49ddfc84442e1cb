//go:build race

package e2e

// The binary under test looks for races too.
func init() { buildFlags = append(buildFlags, "-race") }
