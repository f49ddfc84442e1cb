package web

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/chronoguard/chronoguard/internal/auditlog/report"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

const reportRowsPerPage = 200

type reportView struct {
	report.Report
	Form url.Values
	// Shown are the rows of this page, newest first. Older is the address of the next, or "".
	Shown      []report.Row
	Older      string
	Counts     []groupCount
	IsFiltered bool
	Fault      error
}

// A groupCount is a link that narrows the list to a group, or widens it again.
type groupCount struct {
	report.Group
	Label, Address string
	Count          int
	IsChosen       bool
}

var groupLabels = []groupCount{
	{Group: report.Unasked, Label: "ran without a question"}, {Group: report.Approved, Label: "approved"}, {Group: report.Denied, Label: "denied"},
	{Group: report.Undecided, Label: "undecided or refused"}, {Group: report.Undone, Label: "undone, wholly or in part"},
	{Group: report.InProduction, Label: "in production"},
}

func countsOf(made report.Report, form url.Values) []groupCount {
	counts := slices.Clone(groupLabels)
	for i := range counts {
		count := &counts[i]
		count.Count = made.Count(count.Group)
		count.IsChosen = form.Get("only") == string(count.Group)
		only := []string{string(count.Group)}
		if count.IsChosen {
			only = nil
		}
		count.Address = addressWith("/report", form, url.Values{"only": only, "before": nil})
	}
	return counts
}

// rowsChosen returns the rows of the group that a form names, or else all.
func rowsChosen(made report.Report, form url.Values) []report.Row {
	only := report.Group(form.Get("only"))
	return slices.DeleteFunc(slices.Clone(made.Rows), func(row report.Row) bool { return only != "" && !slices.Contains(row.Groups(), only) })
}

func (s *Site) makeReport(r *http.Request) (made report.Report, err error) {
	filter := report.Filter{Env: field(r.Form, "env"), By: field(r.Form, "by"), Agent: field(r.Form, "agent"), Server: field(r.Form, "server")}
	if filter.Since, filter.Until, err = period(r.Form); err != nil {
		return made, err
	}
	if filter.View, err = s.viewFor(r.Context(), r.Form); err != nil {
		return made, err
	}
	return report.Make(r.Context(), s.Home, filter)
}

func (s *Site) report(w http.ResponseWriter, r *http.Request) error {
	view := reportView{Form: r.Form, IsFiltered: isFiltered(r.Form)}
	view.Report, view.Fault = s.makeReport(r)
	view.Counts = countsOf(view.Report, r.Form)
	rows := rowsChosen(view.Report, r.Form)
	end := len(rows)
	if before, err := strconv.Atoi(r.Form.Get("before")); err == nil { // rows are only ever added after the others
		end = min(end, max(before, 0))
	}
	start := max(end-reportRowsPerPage, 0)
	view.Shown = rows[start:end]
	slices.Reverse(view.Shown)
	if start > 0 {
		view.Older = addressWith("/report", r.Form, url.Values{"before": {strconv.Itoa(start)}})
	}
	return render(w, "report", view)
}

// byteOrderMark makes Excel read a file as UTF-8.
const byteOrderMark = "\ufeff"

func (s *Site) reportAsCSV(w http.ResponseWriter, r *http.Request) error {
	made, err := s.makeReport(r)
	if err != nil {
		return err
	}
	made.Rows = rowsChosen(made, r.Form)
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	_, _ = io.WriteString(w, byteOrderMark) // only a tab that has gone makes these fail
	_ = made.WriteCSV(w)
	return nil
}

// outcomeInWords returns what people read for the status of a report's row.
func outcomeInWords(status string) string {
	switch status {
	case report.NotRun:
		return "not run"
	case report.NothingToRestore:
		return "ran; nothing to restore"
	case report.NotSeen:
		return "left to the agent"
	}
	return undo.StatusInWords(saga.Status(status))
}
