package web

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/chronoguard/chronoguard/internal/auditlog/report"
	"github.com/chronoguard/chronoguard/internal/store"
)

const (
	reportRowsShown = 200
	messagesShown   = 100
)

type reportView struct {
	report.Report
	Form url.Values
	// Newest are the rows that are shown, newest first. The file at the address CSV has all.
	Newest []report.Row
	CSV    string
	Fault  error
}

func (s *Site) makeReport(r *http.Request) (report.Report, error) {
	since, until, err := period(r.Form)
	if err != nil {
		return report.Report{}, err
	}
	return report.Make(r.Context(), s.Home, report.Filter{
		Since: since, Until: until,
		Env: field(r.Form, "env"), By: field(r.Form, "by"), Agent: field(r.Form, "agent"), Server: field(r.Form, "server"),
	})
}

func (s *Site) report(w http.ResponseWriter, r *http.Request) error {
	made, err := s.makeReport(r)
	newest := slices.Clone(made.Rows[max(len(made.Rows)-reportRowsShown, 0):])
	slices.Reverse(newest)
	return render(w, "report", reportView{Report: made, Form: r.Form, Newest: newest, Fault: err, CSV: addressWith("/report.csv", r.Form, nil)})
}

func (s *Site) reportAsCSV(w http.ResponseWriter, r *http.Request) error {
	made, err := s.makeReport(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	return made.WriteCSV(w)
}

type agentsView struct {
	Agents   []string
	Messages []store.Message
}

func (s *Site) agents(w http.ResponseWriter, r *http.Request) (err error) {
	var view agentsView
	if view.Agents, err = s.Home.Store.Agents(r.Context()); err != nil {
		return err
	}
	if view.Messages, err = s.Home.Store.RecentMessages(r.Context(), "", messagesShown); err != nil {
		return err
	}
	slices.Reverse(view.Messages)
	return render(w, "agents", view)
}

func (s *Site) health(w http.ResponseWriter, r *http.Request) error {
	return render(w, "health", s.Findings(r.Context()))
}
