package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A View is the steps that a person means when they stand in a folder: those of each
// project that contains it or lies within it. The zero value has all steps.
type View struct {
	// Folder is a real path, or "".
	Folder string
	// HasProjectless is set if it has every step that has no project. Otherwise it has those that changed a file in Folder's project.
	HasProjectless bool
	top            string
}

// ViewFrom returns the view from a folder.
func (j *Journal) ViewFrom(ctx context.Context, folder string) (View, error) {
	view := View{Folder: files.Real(folder), top: project.Of(folder)}
	if view.top != project.None && files.RepositoryOf(view.Folder) == view.top {
		return view, nil
	}
	isInProject, err := j.store.IsInProject(ctx, view.Folder)
	view.HasProjectless = !isInProject
	return view, err
}

// ViewFromHere returns the view from the working folder.
func (j *Journal) ViewFromHere(ctx context.Context) (View, error) {
	here, err := os.Getwd()
	if err != nil {
		return View{}, errors.New("the working folder has gone; change to another, or add --all")
	}
	return j.ViewFrom(ctx, here)
}

// IsAll reports whether the view has every step.
func (v View) IsAll() bool { return v.Folder == "" }

// IsOwn reports whether a step is of the very project that the person stands in, so that nobody has to be told its project.
func (v View) IsOwn(step store.Step) bool { return v.top != project.None && step.Project == v.top }

// Has reports whether a step is in the view.
func (v View) Has(step store.Step) bool {
	switch {
	case v.IsAll() || step.Project == project.Unrecorded:
		return true
	case step.Project != project.None:
		return v.isNear(step.Project) || step.Origin != "" && v.isNear(step.Origin)
	case v.HasProjectless:
		return true
	}
	isInProject := func(name string) bool {
		return v.top != project.None && project.Contains(v.top, filepath.FromSlash(name))
	}
	return slices.ContainsFunc(step.Resources.Names, isInProject)
}

func (v View) isNear(top string) bool {
	return project.Contains(top, v.Folder) || project.Contains(v.Folder, top)
}

// Newest returns this machine's newest step that a filter and a test accept, or [store.ErrNotFound].
func (j *Journal) Newest(ctx context.Context, filter Filter, accepts func(store.Step) bool) (store.Step, error) {
	filter.Machine = j.home.Machine()
	for step, err := range j.Timeline(ctx, filter) {
		if err != nil || accepts(step) {
			return step, err
		}
	}
	return store.Step{}, store.ErrNotFound
}

// AnyStep is the test for [Journal.Newest] that accepts all.
func AnyStep(store.Step) bool { return true }

// NothingWritten says why a view has no step, and what to do then.
func (j *Journal) NothingWritten(ctx context.Context, view View) string {
	if others, err := j.store.NewestSteps(ctx, store.StepFilter{}, 1); err == nil && len(others) > 0 && !view.IsAll() {
		return "no agent has written in " + project.Abbreviated(view.Folder) + "; --all takes the other projects too"
	}
	return "no write has been made through a guard on this machine yet"
}
