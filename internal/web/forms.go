package web

import (
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/config"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

func field(form url.Values, name string) string { return strings.TrimSpace(form.Get(name)) }

// period reads the fields since and until. A day at its end counts whole.
func period(form url.Values) (since, until time.Time, err error) {
	var moments [2]config.Moment
	for i, name := range []string{"since", "until"} {
		if typed := field(form, name); typed != "" {
			if err := moments[i].Set(typed); err != nil {
				return since, until, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	if _, err := time.Parse(time.DateOnly, field(form, "until")); err == nil {
		return moments[0].Time, moments[1].AddDate(0, 0, 1), nil
	}
	return moments[0].Time, moments[1].End, nil
}

func stepID(typed string) (int64, error) {
	id, err := strconv.ParseInt(typed, 10, 64)
	if err != nil || id < 1 {
		return 0, fmt.Errorf("%q is not the number of a step", plain.Clip(typed, 40))
	}
	return id, nil
}

// addressWith returns an address with the fields of a form, and others that replace them. An empty one is left out.
func addressWith(path string, form, changes url.Values) string {
	fields := maps.Clone(form)
	maps.Copy(fields, changes)
	maps.DeleteFunc(fields, func(name string, _ []string) bool { return fields.Get(name) == "" })
	return path + "?" + fields.Encode()
}

func stepIDs(typed []string) (ids []int64, err error) {
	for _, one := range typed {
		id, err := stepID(one)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// stepFields returns the fields that choose some steps.
func stepFields(ids []int64) url.Values {
	fields := url.Values{}
	for _, id := range ids {
		fields.Add("step", strconv.FormatInt(id, 10))
	}
	return fields
}

// isFiltered reports whether a form has more than a choice of project.
func isFiltered(form url.Values) bool {
	return len(form) > 1 || len(form) == 1 && !form.Has("project")
}
