package web

import (
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/internal/store"
)

// The chart takes only the newest steps, so that its cost does not grow with the journal.
const (
	chartSteps = 2000
	chartBars  = 60
	barHeight  = 100
)

var barSpans = []time.Duration{
	time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour,
	12 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 30 * 24 * time.Hour, 365 * 24 * time.Hour,
}

type chartView struct {
	Bars        [chartBars]bar
	From, Until time.Time
	Writes      int
	IsCut       bool
}

// A bar has the writes of one span of time. Its lower part is those that are destructive.
type bar struct {
	From                time.Time
	Writes, Destructive int
	Height, LowerHeight int
	Address             string
}

func (s *Site) chart(w http.ResponseWriter, r *http.Request) error {
	targets := s.Targets()
	defer targets.Close()
	search, err := s.newSearch(r, targets)
	if err != nil {
		return err
	}
	calls, err := search.newest(r.Context(), chartSteps)
	if err != nil || len(calls) == 0 {
		return err
	}
	var steps []store.Step
	for _, call := range calls {
		steps = append(steps, call[0])
	}
	view := chartOf(steps)
	for i := range view.Bars {
		b := &view.Bars[i]
		until := b.From.Add(view.Until.Sub(view.From) / chartBars)
		b.Address = addressWith("/timeline", r.Form, url.Values{"since": {b.From.Format(time.RFC3339)}, "until": {until.Format(time.RFC3339)}})
	}
	return render(w, "chart", view)
}

func chartOf(steps []store.Step) chartView {
	byStart := func(a, b store.Step) int { return a.Started.Compare(b.Started) }
	first, last := slices.MinFunc(steps, byStart).Started, slices.MaxFunc(steps, byStart).Started
	var span time.Duration
	for _, span = range barSpans {
		if last.Sub(first) < span*(chartBars-1) {
			break
		}
	}
	view := chartView{Until: last.Truncate(span).Add(span), Writes: len(steps), IsCut: len(steps) == chartSteps}
	view.From = view.Until.Add(-span * chartBars)
	tallest := 0
	for _, step := range steps {
		b := &view.Bars[max(step.Started.Sub(view.From)/span, 0)]
		b.Writes++
		if step.Class == classify.Destructive {
			b.Destructive++
		}
		tallest = max(tallest, b.Writes)
	}
	heightOf := func(writes int) int { return int(math.Ceil(barHeight * float64(writes) / float64(tallest))) }
	for i := range view.Bars {
		b := &view.Bars[i]
		b.From = view.From.Add(span * time.Duration(i))
		b.Height, b.LowerHeight = heightOf(b.Writes), heightOf(b.Destructive)
	}
	return view
}
