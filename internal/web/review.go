package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/undo"
	"github.com/chronoguard/chronoguard/saga"
)

// A review is an undo, a redo or a restore as a person sees it before agreeing.
type review struct {
	Verb string // "Undo", "Redo" or "Restore"
	Path string
	// Heading says what has been chosen, and Action what its button would do. Action is "" if that is nothing.
	Heading, Action string
	// Promise says in a sentence which state comes back, or is "".
	Promise string
	// Choice has the fields that chose it, which its form sends again.
	Choice  url.Values
	Options saga.Options
	Panels  []panel
	// Doubts are the changes that may be the person's own.
	Doubts []doubt
	Notes  []string
	// WithLater is the address of the same undo with the steps that stand in its way, or "".
	WithLater string
	// HasChanged is set if the person has agreed to another preview than this one.
	HasChanged bool
	// state stands for the state that it was made from.
	state string
}

// A panel previews one call, or the restore in one folder.
type panel struct {
	Call  callView
	Parts []prospect
}

// A prospect is what would become of one step.
type prospect struct {
	// Title is "" if its panel has no other.
	Title        string
	IsReady      bool
	Would        saga.Status
	Remark, Diff string
	// Overwrite is the change that overwriting its conflicts would make, or "".
	Overwrite string
}

func (p prospect) hasConflict() bool { return p.Would == saga.Conflict || p.Would == saga.PartlyUndone }

type doubt struct {
	Path, Name string
	IsPicked   bool
}

// doubtsOffered keeps the form within what an address can hold.
const doubtsOffered = 200

// newReview reads the fields that all reviews have. choice names those that choose what it is about.
// It always merges, as the commands do for steps that a person has chosen.
func newReview(verb string, form url.Values, choice ...string) review {
	r := review{Verb: verb, Path: "/" + strings.ToLower(verb), Choice: url.Values{}}
	r.Options = saga.Options{Merge: true, Force: form.Get("force") != "", Picked: saga.NamesOf(form["include"])}
	for _, name := range append(choice, "project", "force") {
		r.Choice[name] = form[name]
	}
	r.addDoubts(form["include"])
	return r
}

func (r *review) addDoubts(paths []string) {
	for _, path := range paths {
		isListed := slices.ContainsFunc(r.Doubts, func(d doubt) bool { return d.Path == path })
		if !isListed && len(r.Doubts) < doubtsOffered {
			r.Doubts = append(r.Doubts, doubt{path, project.Abbreviated(path), slices.Contains(r.Options.Picked.List(), path)})
		}
	}
	slices.SortFunc(r.Doubts, func(a, b doubt) int { return strings.Compare(a.Path, b.Path) })
}

// Digest stands for all that the preview shows. A tab sends it back, and the
// change is made only if a new preview has the same one.
func (r review) Digest() string {
	return ident.Digest(r.Verb, fmt.Sprint(r.Options.Force), string(r.Options.Picked), r.state)
}

// OffersForce reports whether overwriting would do more than the preview shows.
func (r review) OffersForce() bool {
	return !r.Options.Force && slices.ContainsFunc(r.Panels, func(p panel) bool {
		return slices.ContainsFunc(p.Parts, func(part prospect) bool { return part.Would == saga.Conflict || part.Overwrite != "" })
	})
}

// forcing returns the options under which the conflicts would be overwritten.
func (r review) forcing() saga.Options {
	options := r.Options
	options.Force = true
	return options
}

// showForecasts fills a review in. forecast has to return the same steps under any options.
func (s *Site) showForecasts(view *review, forecast func(saga.Options) []undo.Forecast) []undo.Forecast {
	forecasts := forecast(view.Options)
	forced := sync.OnceValue(func() []undo.Forecast { return forecast(view.forcing()) })
	view.state = undo.DigestOf(forecasts)
	view.Heading = view.Verb + " " + plain.Count(len(forecasts), "step")
	view.Action = actionOf(view.Verb, forecasts)
	for i, f := range forecasts {
		part := prospect{IsReady: f.Succeeds, Would: f.Would, Remark: f.Remark, Diff: f.Diff}
		if part.hasConflict() && !view.Options.Force && forced()[i].Diff != f.Diff {
			part.Overwrite = forced()[i].Diff
		}
		continuesCall := i > 0 && forecasts[i-1].Step.Call == f.Step.Call
		if continuesCall || i+1 < len(forecasts) && forecasts[i+1].Step.Call == f.Step.Call {
			part.Title = targetTitle(f.Step)
		}
		if !continuesCall {
			view.Panels = append(view.Panels, panel{Call: s.viewOf(f.Step)})
		}
		last := &view.Panels[len(view.Panels)-1]
		last.Parts = append(last.Parts, part)
		if f.Step.ID < last.Call.ID {
			last.Call = s.viewOf(f.Step)
		}
		view.addDoubts(f.Doubted)
	}
	return forecasts
}

func actionOf(verb string, forecasts []undo.Forecast) string {
	var whole, inPart int
	for _, f := range forecasts {
		if f.Succeeds {
			whole++
		} else if f.Acts() {
			inPart++
		}
	}
	switch {
	case whole+inPart == 0:
		return ""
	case inPart == 0:
		return verb + " " + plain.Count(whole, "step")
	case whole == 0:
		return verb + " " + plain.Count(inPart, "step") + " in part"
	}
	return fmt.Sprintf("%s %s, and %d in part", verb, plain.Count(whole, "step"), inPart)
}

// isAsShown reports whether the person has agreed to this very preview. If not, it shows them this one.
func isAsShown(w http.ResponseWriter, r *http.Request, view review) bool {
	if len(view.Panels) > 0 && r.PostForm.Get("shown") == view.Digest() {
		return true
	}
	view.HasChanged = true
	w.WriteHeader(http.StatusConflict)
	renderNow(w, "review", view)
	return false
}

// A progress is one step's line in a change that is under way.
type progress struct {
	Step          int64
	Text, Touched string
	IsDone        bool
}

// An ending sums a change up.
type ending struct {
	Tally   string
	IsWhole bool
	Fault   error
	// TakeBack is the address of what would take this very change back, or "". Label is for its link.
	TakeBack, Label string
}
