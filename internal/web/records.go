package web

import (
	"net/http"
	"slices"

	"github.com/chronoguard/chronoguard/internal/store"
)

const messagesShown = 100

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
	folder, err := s.folderFor(r.Context(), r.Form)
	if err != nil {
		folder = s.Folder // the checks say more of a store that is down
	}
	findings, err := s.Checks.Findings(r.Context(), folder)
	if err != nil {
		return err
	}
	return render(w, "health", findings)
}
