package config

import (
	"errors"
	"strings"
	"time"
)

// A Moment is a time, or how long ago.
type Moment struct {
	time.Time
	// End is the moment as the end of a period. It differs for today and yesterday, which count whole.
	End time.Time
}

// String returns "", for a moment has no default to show.
func (*Moment) String() string { return "" }

// Type names the value in a command's help.
func (*Moment) Type() string { return "TIME" }

// Set reads a moment as a person types it.
func (m *Moment) Set(s string) (err error) {
	s = strings.ToLower(strings.TrimSpace(s))
	m.Time, err = parseMoment(s)
	m.End = m.Time
	if s == "today" || s == "yesterday" {
		m.End = m.AddDate(0, 0, 1)
	}
	return err
}

func parseMoment(s string) (time.Time, error) {
	now := time.Now()
	year, month, day := now.Date()
	named := map[string]time.Time{
		"now": now, "today": time.Date(year, month, day, 0, 0, 0, 0, time.Local), "yesterday": time.Date(year, month, day-1, 0, 0, 0, 0, time.Local),
	}
	if moment, isNamed := named[s]; isNamed {
		return moment, nil
	}
	if ago := new(Duration); ago.Set(s) == nil {
		return now.Add(-time.Duration(*ago)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05"} {
		if moment, err := time.ParseInLocation(layout, strings.ToUpper(s), time.Local); err == nil {
			return moment, nil
		}
	}
	if clock, err := time.Parse("15:04", s); err == nil {
		return time.Date(year, month, day, clock.Hour(), clock.Minute(), 0, 0, time.Local), nil
	}
	return time.Time{}, errors.New("write it as 2h, 1w, now, today, yesterday, 14:00, 2026-12-25 or 2026-12-25T14:00:00Z")
}
