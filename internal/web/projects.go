package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file is about the project that the screens show. A tab names it in the field project of every address.

const (
	// allProjects is no path, so no project has that name.
	allProjects     = "all"
	projectsOffered = 100
)

// folderFor returns the folder whose project a form is about, or "" for all.
func (s *Site) folderFor(ctx context.Context, form url.Values) (string, error) {
	switch chosen := form.Get("project"); chosen {
	case "", s.Folder:
		return s.Folder, nil
	case allProjects:
		return "", nil
	default:
		known, err := s.Home.Store.Projects(ctx, s.Home.Machine(), projectsOffered)
		if err == nil && !slices.Contains(known, chosen) {
			err = fmt.Errorf("no agent has written in %s; choose another project above", plain.Clip(chosen, 200))
		}
		return chosen, err
	}
}

// viewFor returns the steps that a form is about.
func (s *Site) viewFor(ctx context.Context, form url.Values) (journal.View, error) {
	folder, err := s.folderFor(ctx, form)
	if err != nil || folder == "" {
		return journal.View{}, err
	}
	return journal.New(s.Home).ViewFrom(ctx, folder)
}

type projectOption struct {
	Value, Title string
	IsChosen     bool
}

func (s *Site) projects(w http.ResponseWriter, r *http.Request) error {
	folders, _ := s.Home.Store.Projects(r.Context(), s.Home.Machine(), projectsOffered) // the pulse tells of a store that is down
	if s.Folder != "" && !slices.Contains(folders, s.Folder) {
		folders = append(folders, s.Folder)
	}
	slices.Sort(folders)
	chosen := cmp.Or(r.Form.Get("project"), s.Folder, allProjects)
	options := []projectOption{{allProjects, "all projects", chosen == allProjects}}
	for _, folder := range folders {
		options = append(options, projectOption{folder, project.Abbreviated(folder), chosen == folder})
	}
	return render(w, "projects", options)
}

func (s *Site) guarding(w http.ResponseWriter, r *http.Request) error {
	folder, err := s.folderFor(r.Context(), r.Form)
	var found Guarding
	if err == nil {
		found, err = s.Checks.Guarding(r.Context(), folder)
	}
	if err != nil {
		found = Guarding{Sentence: "It is not known how far this is guarded: " + err.Error()}
	}
	return render(w, "guarding", found)
}
