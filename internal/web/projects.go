package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/journal"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// This file is about the project that the screens show. A tab names it in the field project of every address.

// allProjects is no path, so no project has that name.
const allProjects = "all"

// knownProjects are those in which this machine has steps. Every screen asks for them, so each step is read only once.
type knownProjects struct {
	mu         sync.Mutex // guards the fields below
	folders    []string
	newestStep int64
}

func (k *knownProjects) list(ctx context.Context, h *home.Home) ([]string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	uses, err := h.Store.ProjectsSince(ctx, h.Machine(), k.newestStep)
	if err != nil {
		return slices.Clone(k.folders), err
	}
	for _, use := range uses {
		k.newestStep = max(k.newestStep, use.NewestStep)
		if project.IsKnown(use.Project) && !slices.Contains(k.folders, use.Project) {
			k.folders = append(k.folders, use.Project)
		}
	}
	return slices.Clone(k.folders), nil
}

// folderFor returns the folder whose project a form is about, or "" for all.
func (s *Site) folderFor(ctx context.Context, form url.Values) (string, error) {
	switch chosen := form.Get("project"); chosen {
	case "", s.Folder:
		return s.Folder, nil
	case allProjects:
		return "", nil
	default:
		known, err := s.known.list(ctx, s.Home)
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
	folders, _ := s.known.list(r.Context(), s.Home) // the pulse tells of a store that is down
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
