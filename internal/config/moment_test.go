package config_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/chronoguard/chronoguard/internal/config"
)

func TestMomentsAreReadAsPeopleTypeThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		today := time.Date(2000, 3, 1, 0, 0, 0, 0, time.Local)
		now := today.Add(9 * time.Hour)
		time.Sleep(time.Until(now))
		for typed, want := range map[string]time.Time{
			"now": now, "Today": today, "yesterday": time.Date(2000, 2, 29, 0, 0, 0, 0, time.Local),
			"1w": now.Add(-7 * 24 * time.Hour), "90m": now.Add(-90 * time.Minute), "08:00": today.Add(8 * time.Hour),
		} {
			var got config.Moment
			if err := got.Set(typed); err != nil || !got.Equal(want) {
				t.Errorf("%q is %v (%v), want %v", typed, got.Time, err, want)
			}
		}
	})
}
