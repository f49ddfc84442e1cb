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
	IsFiltered bool
	Fault      error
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
	end := len(view.Rows)
	if before, err := strconv.Atoi(r.Form.Get("before")); err == nil { // rows are only ever added after the others
		end = min(end, max(before, 0))
	}
	start := max(end-reportRowsPerPage, 0)
	view.Shown = slices.Clone(view.Rows[start:end])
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
	case report.NotSeen:
		return "left to the agent"
	}
	return undo.StatusInWords(saga.Status(status))
}
