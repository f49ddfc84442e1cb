package dbimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/target"
	"github.com/chronoguard/chronoguard/internal/target/database"
	"github.com/chronoguard/chronoguard/internal/text/diff"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// This file puts a change into words: its rows by table, and then the diff of its definitions.

func (p *plan) Show(ctx context.Context, side target.Side) (view target.View) {
	if p.Writes || side != target.Foreseen {
		view.Via = []string{"an image of " + p.title()}
	}
	if side == target.Foreseen || p.After == "" || p.After == p.Before {
		return view
	}
	err := p.database.Store.with(ctx, func(content *Content) error {
		made, err := p.change(content)
		if err != nil {
			return err
		}
		if side == target.Reversed {
			made = made.reversed()
		}
		view.Diff, err = p.describe(content, made)
		return err
	})
	if err != nil {
		view.Diff = plain.Line(err.Error()) + "\n"
	}
	return view
}

func (p *plan) describe(content *Content, c change) (text string, err error) {
	switch {
	case c.to.IsMissing && !c.from.IsMissing:
		text = plain.Line("drop "+p.title()) + "\n"
	case c.from.IsMissing && !c.to.IsMissing:
		text = plain.Line("make "+p.title()) + "\n"
	}
	text += c.tablesAndColumns()
	var counts, samples database.Image
	for _, name := range c.changedTables() {
		went, came, err := c.rowsOf(content, name)
		if err != nil {
			return "", err
		}
		table := database.Table{Name: name, Old: database.Side{Count: went.Tally().Rows}, New: database.Side{Count: came.Tally().Rows}}
		counts.Tables = append(counts.Tables, table)
		if table.Old.Samples, err = samplesOf(content, went); err != nil {
			return "", err
		}
		if table.New.Samples, err = samplesOf(content, came); err != nil {
			return "", err
		}
		samples.Tables = append(samples.Tables, table)
	}
	if c.from.IsPart && len(c.from.Tables) == 0 {
		for _, name := range c.movedCounters() {
			text += plain.Line(fmt.Sprintf("move the counter of %s from %d to %d", name, c.from.Counters[name].Value, c.to.Counters[name].Value)) + "\n"
		}
	}
	definitions, err := diffOfDefinitions(content, c)
	if definitions == "" && len(counts.Tables) == 1 {
		return text + samples.String(), err
	}
	// A short view has room for the counts at least.
	return text + counts.String() + definitions + samples.Samples(), err
}

// tablesAndColumns names those that come or go. It stands first, since a short view cuts the diff of the definitions off.
func (c change) tablesAndColumns() (text string) {
	if c.from.IsPart || c.from.IsMissing || c.to.IsMissing {
		return ""
	}
	say := func(verb string, has, lacks Image) {
		for _, table := range has.Tables {
			at := slices.IndexFunc(lacks.Tables, func(other Table) bool { return other.Name == table.Name })
			if at < 0 {
				text += plain.Line(verb+" the table "+table.Name) + "\n"
				continue
			}
			for _, column := range table.Columns {
				if !slices.ContainsFunc(lacks.Tables[at].Columns, func(other Column) bool { return other.Name == column.Name }) {
					text += plain.Line(verb+" the column "+column.Name+" of "+table.Name) + "\n"
				}
			}
		}
	}
	say("drop", c.from, c.to)
	say("make", c.to, c.from)
	return text
}

// rowsOf returns those that went and came in one table. If its columns have changed, that is all of them.
func (c change) rowsOf(content *Content, name string) (went, came Table, err error) {
	went, came = c.from.Table(name), c.to.Table(name)
	if c.from.IsPart || !went.hasShapeOf(came) {
		return went, came, nil
	}
	return content.difference(went, came)
}

var errEnough = errors.New("enough rows have been read")

func samplesOf(content *Content, t Table) (samples []string, err error) {
	err = content.EachRow(t.Chunks, func(line []byte) error {
		if samples = append(samples, t.sample(line)); len(samples) == database.MostSamples {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return samples, nil
	}
	return samples, err
}

func diffOfDefinitions(content *Content, c change) (string, error) {
	from, fromErr := content.Definitions(c.from)
	to, toErr := content.Definitions(c.to)
	if c.from.IsMissing || c.to.IsMissing {
		return "", nil
	}
	went, came := textsByTitle(Lacking(from, to)), textsByTitle(Lacking(to, from))
	titles := slices.Concat(slices.Collect(maps.Keys(went)), slices.Collect(maps.Keys(came)))
	slices.Sort(titles)
	var text strings.Builder
	for _, title := range slices.Compact(titles) {
		text.WriteString(diff.Labelled(plain.Line(title), plain.Line(title), went[title], came[title]))
	}
	return text.String(), cmp.Or(fromErr, toErr)
}

func textsByTitle(all []Definition) map[string]string {
	const maxShown = 20_000
	texts := map[string]string{}
	for _, d := range all {
		texts[d.Title()] += redact.Text(plain.Clip(strings.TrimSpace(d.SQL), maxShown)) + "\n"
	}
	return texts
}

func (p *plan) countsOf(content *Content, c change) (map[string]target.Counts, error) {
	counts := map[string]target.Counts{}
	for _, name := range c.changedTables() {
		went, came, err := c.rowsOf(content, name)
		if err != nil {
			return nil, err
		}
		counts[p.resource(name)] = target.Counts{Before: went.Tally().Rows, After: came.Tally().Rows}
	}
	return counts, nil
}

// tally says what an undo has done.
func (a *attempt) tally() string {
	switch {
	case a.to.IsMissing:
		return a.title() + " dropped"
	case a.to.IsPart && len(a.to.Tables) == 0:
		return plain.Count(len(a.movedCounters()), "counter") + " of " + a.title() + " " + a.undo.Verb()
	case !a.keepsDefinitions():
		return a.title() + " rebuilt from its image"
	}
	var rows int64
	counts, _ := a.countsOf(a.content, a.decision.change) // the same rows have just been read
	for _, count := range counts {
		rows += max(count.Before, count.After)
	}
	return plain.Count(rows, "row") + " of " + a.title() + " " + a.undo.Verb()
}
