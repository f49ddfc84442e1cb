package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/saga"
)

// A Group is some of a report's rows that a reader may want to see alone.
type Group string

// The groups. Each write is in one of the first four.
const (
	Unasked      Group = "unasked"
	Approved     Group = "approved"
	Denied       Group = "denied"
	Undecided    Group = "undecided" // or expired, withdrawn or refused by the guard
	Undone       Group = "undone"    // in whole or in part
	InProduction Group = "production"
)

var groupOfDecision = map[approval.Decision]Group{approval.Allowed: Unasked, approval.Approved: Approved, approval.Denied: Denied}

// Groups returns those that the row is in.
func (r Row) Groups() []Group {
	groups := []Group{cmp.Or(groupOfDecision[approval.Decision(r.Decision)], Undecided)}
	if r.Status == string(saga.Compensated) || r.Status == string(saga.PartlyUndone) {
		groups = append(groups, Undone)
	}
	if r.Production != "" {
		groups = append(groups, InProduction)
	}
	return groups
}

// Count returns how many rows are in a group.
func (r Report) Count(group Group) (count int) {
	for _, row := range r.Rows {
		if slices.Contains(row.Groups(), group) {
			count++
		}
	}
	return count
}

// People says how many writes each person has approved, denied or let through by a grant.
func (r Report) People() string {
	byPerson := map[string]int{}
	for _, row := range r.Rows {
		if row.Via != "" && row.Via != row.By && row.By != "" { // a rule or a mode has no channel
			for person := range strings.SplitSeq(row.By, ", ") {
				byPerson[person]++
			}
		}
	}
	var people []string
	for _, person := range slices.Sorted(maps.Keys(byPerson)) {
		people = append(people, fmt.Sprintf("%s (%d)", person, byPerson[person]))
	}
	return strings.Join(people, ", ")
}
