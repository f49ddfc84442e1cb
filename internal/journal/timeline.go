package journal

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/saga"
)

// A Filter chooses steps of all sagas.
type Filter struct {
	store.StepFilter
	View View
	// Paths are spellings of one file, folder or other resource. A step matches if it touches anything within one.
	Paths []string
	// PathInProject is like one of Paths, but starts from each step's own project.
	PathInProject string
	// Class and Status have to match unless they are "".
	Class  classify.Class
	Status saga.Status
	// Words all have to occur, in any letter case, in a step's names, arguments or resources. #37 matches the step of that id.
	Words []string
	// MoreTexts are asked in turn for as long as a word is missing. What they return has to be masked.
	MoreTexts []func(store.Step) string
	// NewerThan is the id of a step at which the list ends.
	NewerThan int64
}

// pageSize is how many steps are read at a time, so that a long timeline starts as fast as a short one.
const pageSize = 200

// Timeline yields the steps that match, newest first. It ends after yielding an error.
func (j *Journal) Timeline(ctx context.Context, filter Filter) iter.Seq2[store.Step, error] {
	return func(yield func(store.Step, error) bool) {
		filter.Near = filter.View.Folder
		for {
			page, err := j.store.NewestSteps(ctx, filter.StepFilter, pageSize)
			if err != nil {
				yield(store.Step{}, err)
				return
			}
			for _, step := range page {
				if step.ID <= filter.NewerThan {
					return
				}
				if filter.matches(step) && !yield(step, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			filter.OlderThan = page[len(page)-1].ID
		}
	}
}

func (f Filter) matches(step store.Step) bool {
	if f.Class != "" && f.Class != step.Class || f.Status != "" && f.Status != step.Status {
		return false
	}
	return f.View.Has(step) && f.matchesPath(step) && f.matchesWords(step)
}

// matchesWords looks only at masked text, so that a search cannot be used to guess a secret.
func (f Filter) matchesWords(step store.Step) bool {
	if len(f.Words) == 0 {
		return true
	}
	resources := redact.Text(strings.Join(step.Resources.Names, " "))
	missing := slices.DeleteFunc(slices.Clone(f.Words), func(word string) bool { return word == fmt.Sprint("#", step.ID) })
	lookIn := func(text string) {
		text = strings.ToLower(text)
		missing = slices.DeleteFunc(missing, func(word string) bool { return strings.Contains(text, strings.ToLower(word)) })
	}
	lookIn(strings.Join([]string{step.Tool, step.Server, step.Agent, step.Saga, step.Arguments, resources}, " "))
	for _, more := range f.MoreTexts {
		if len(missing) > 0 {
			lookIn(more(step))
		}
	}
	return len(missing) == 0
}

func (f Filter) matchesPath(step store.Step) bool {
	if f.Paths == nil {
		return true
	}
	paths := f.Paths
	if f.PathInProject != "" && project.IsKnown(step.Project) {
		paths = append(slices.Clip(paths), filepath.ToSlash(filepath.Join(step.Project, f.PathInProject)))
	}
	names := step.Resources.Names
	if !step.Resources.Known {
		names = pathsIn(step.Arguments)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		standsForItsContent := strings.HasSuffix(name, "/")
		return slices.ContainsFunc(paths, func(path string) bool {
			return target.Within(name, path) || standsForItsContent && target.Within(path, name)
		})
	})
}

func pathsIn(arguments string) (paths []string) {
	for _, key := range []string{"path", "file_path", "filePath", "source", "destination"} {
		if value := gjson.Get(arguments, key); value.Type == gjson.String {
			paths = append(paths, value.Str)
		}
	}
	return paths
}

// NothingToRestore is what people read of a step that has changed nothing.
const NothingToRestore = "nothing to restore"

// Undoability says in a few words whether a step can be undone, as far as the journal knows.
func Undoability(step store.Step) string {
	switch {
	case step.HadNothingToRestore():
		return NothingToRestore
	case step.Status == saga.Compensated:
		return "undone"
	case !step.Left():
		return "nothing to undo"
	case step.Status == saga.PartlyUndone:
		return "partly undone"
	case step.Reversibility == compensate.Irreversible:
		return "cannot be undone"
	case step.Reversibility == compensate.Unknown && step.Progress.InPart:
		return "partly undone"
	case step.Reversibility == compensate.Unknown:
		return "no undo is known"
	case step.Pruned:
		return "pruned"
	case step.Status == saga.Done && step.Resources.Known && len(step.Resources.Names) == 0:
		return NothingToRestore
	case step.Reversibility == compensate.Partial:
		return "partly undoable"
	}
	return "can be undone"
}

// CanBeUndone reports whether a step has an effect left and a plan to take all of that back.
func CanBeUndone(step store.Step) bool {
	return HasUndo(step) && step.Reversibility == compensate.Compensable
}

// HasUndo reports whether a step has an effect left and a plan to take at least some of that back.
func HasUndo(step store.Step) bool {
	return step.Left() && !step.Pruned && (step.Reversibility == compensate.Compensable || step.Reversibility == compensate.Partial)
}

// SpellingsOf returns the names under which a step may have recorded a path that a person typed.
func SpellingsOf(typed string) []string {
	spellings := []string{typed}
	if absolute, err := filepath.Abs(files.ExpandHome(typed)); err == nil {
		spellings = append(spellings, filepath.ToSlash(absolute), filepath.ToSlash(files.Real(absolute)))
	}
	return slices.Compact(spellings)
}
