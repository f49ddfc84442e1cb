package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/saga"
)

// A Summary counts the rows of a report.
type Summary struct {
	// Each write counts under one of these four.
	Unasked, Approved, Denied, Others int
	Undone, PartlyUndone, Production  int
	// People says how many writes each person approved or denied, or let through by a grant.
	People string
}

// Summary counts the rows.
func (r Report) Summary() (s Summary) {
	byPerson := map[string]int{}
	for _, row := range r.Rows {
		switch approval.Decision(row.Decision) {
		case approval.Allowed:
			s.Unasked++
		case approval.Approved:
			s.Approved++
		case approval.Denied:
			s.Denied++
		default:
			s.Others++
		}
		if row.Status == string(saga.Compensated) {
			s.Undone++
		}
		if row.Status == string(saga.PartlyUndone) {
			s.PartlyUndone++
		}
		if row.Production != "" {
			s.Production++
		}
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
	s.People = strings.Join(people, ", ")
	return s
}
