package database

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

func countOf(rows int64) string {
	if rows == 1 {
		return "1 row"
	}
	return humanize.Comma(rows) + " rows"
}

// rowLines returns sample rows as lines of a diff. The first keeps a row from passing for a header.
func rowLines(sign string, samples []string, count int64) (text string) {
	for _, sample := range samples {
		text += sign + " " + plain.Line(plain.Clip(string(redact.JSON(sample)), 1000)) + "\n"
	}
	if more := count - int64(len(samples)); more > 0 && len(samples) > 0 {
		text += "… and " + humanize.Comma(more) + " more\n"
	}
	return text
}

func sentence(format string, args ...any) string {
	return plain.Line(fmt.Sprintf(format, args...)) + "\n"
}

// String puts every count before the first sample, so that a short card has them all.
func (s Impact) String() string {
	var counts, samples string
	for _, stake := range s.Tables {
		if stake.IsEstimate {
			counts += sentence("%s: about %s would be %s (an estimate)", stake.Table, countOf(stake.Rows), stake.Verb)
		} else {
			counts += sentence("%s: %s would be %s", stake.Table, countOf(stake.Rows), stake.Verb)
		}
		sign := "-"
		if stake.Verb == "inserted" {
			sign = "+"
		}
		if len(s.Tables) > 1 && len(stake.Samples) > 0 {
			samples += sentence("in %s:", stake.Table)
		}
		samples += rowLines(sign, stake.Samples, stake.Rows)
	}
	for _, object := range s.Objects {
		counts += sentence("it may drop the %s", object)
	}
	return counts + samples
}

func (i Image) String() (text string) {
	verb := "add"
	if i.IsOfUndo {
		verb = "drop"
	}
	for _, column := range i.Added {
		text += sentence("%s the column %s of %s", verb, column.Name, column.Table)
	}
	isWidened := func(o Object) bool {
		return o.Kind == "table" && slices.ContainsFunc(i.Added, func(column Column) bool { return column.Table == o.Name })
	}
	for _, o := range slices.DeleteFunc(Missing(i.Before, i.After), isWidened) {
		text += sentence("drop the %s %s", o.Kind, o.Name)
	}
	for _, o := range slices.DeleteFunc(Missing(i.After, i.Before), isWidened) {
		text += sentence("make the %s %s", o.Kind, o.Name)
	}
	for _, t := range i.Tables {
		if t.Old.Count+t.New.Count > 0 {
			text += sentence("%s: %s", t.Name, t.summary()) + rowLines("-", t.Old.Samples, t.Old.Count) + rowLines("+", t.New.Samples, t.New.Count)
		}
	}
	return text
}

// Samples returns only the rows that String shows.
func (i Image) Samples() (text string) {
	for _, t := range i.Tables {
		if t.Old.Count+t.New.Count > 0 {
			text += sentence("in %s:", t.Name) + rowLines("-", t.Old.Samples, t.Old.Count) + rowLines("+", t.New.Samples, t.New.Count)
		}
	}
	return text
}

func (t Table) summary() string {
	switch {
	case t.New.Count == 0:
		return "delete " + countOf(t.Old.Count)
	case t.Old.Count == 0:
		return "insert " + countOf(t.New.Count)
	case t.Old.Count == t.New.Count:
		return "change " + countOf(t.Old.Count)
	}
	return "replace " + countOf(t.Old.Count) + " with " + countOf(t.New.Count)
}
