package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// The types here are pflag values that take what people type, and say what
// they want when they cannot.

// A Word is one of a few words, in any letter case. The first is the default.
type Word[T ~string] struct {
	into    *T
	allowed []T
}

// OneOf returns a Word.
func OneOf[T ~string](into *T, allowed ...T) Word[T] {
	*into = allowed[0]
	return Word[T]{into, allowed}
}

func (w Word[T]) String() string { return string(*w.into) }

// Type lists the words.
func (w Word[T]) Type() string {
	words := make([]string, len(w.allowed))
	for i, word := range w.allowed {
		words[i] = string(word)
	}
	return strings.Join(words, "|")
}

// Set takes a word.
func (w Word[T]) Set(s string) error {
	if *w.into = T(strings.ToLower(s)); !slices.Contains(w.allowed, *w.into) {
		return fmt.Errorf("%q is not one of %s", s, strings.ReplaceAll(w.Type(), "|", ", "))
	}
	return nil
}

// A Duration is a time.Duration that can also be given in days.
type Duration time.Duration

// NewDuration sets into to its default and returns it as a flag's value.
func NewDuration(into *time.Duration, value time.Duration) *Duration {
	*into = value
	return (*Duration)(into)
}

const day = 24 * time.Hour

func (d *Duration) String() string {
	if days := time.Duration(*d) / day; days > 0 && time.Duration(*d)%day == 0 {
		return fmt.Sprintf("%dd", days)
	}
	return strings.Replace(time.Duration(*d).String(), "m0s", "m", 1)
}

// Type names the value in help.
func (*Duration) Type() string { return "duration" }

// Set takes a duration that is not negative.
func (d *Duration) Set(s string) error {
	text, unit := strings.ToLower(strings.ReplaceAll(s, " ", "")), time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, unit = days+"h", 24
	} else if weeks, ok := strings.CutSuffix(text, "w"); ok {
		text, unit = weeks+"h", 7*24
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 || value > 100*365*day/unit {
		return fmt.Errorf("%q is not a duration such as 50s, 15m, 2h, 30d or 1w", s)
	}
	*d = Duration(value * unit)
	return nil
}

// A Bool also takes yes, no, on and off.
type Bool bool

func (b *Bool) String() string { return strconv.FormatBool(bool(*b)) }

// Type names the value in help.
func (*Bool) Type() string { return "bool" }

// IsBoolFlag lets the flag stand without a value.
func (*Bool) IsBoolFlag() bool { return true }

// Set takes true or false.
func (b *Bool) Set(s string) error {
	value, err := yamlfile.ParseBool(s)
	*b = Bool(value)
	return err
}

// A Count is a whole number from 1.
type Count int

// NewCount sets into to its default and returns it as a flag's value.
func NewCount(into *int, value int) *Count {
	*into = value
	return (*Count)(into)
}

func (c *Count) String() string { return strconv.Itoa(int(*c)) }

// Type names the value in help.
func (*Count) Type() string { return "N" }

// Set takes a number.
func (c *Count) Set(s string) error {
	n, err := strconv.Atoi(s)
	if *c = Count(n); err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number from 1", s)
	}
	return nil
}

// A Path is a file, or one of Words.
type Path struct {
	Into  *string
	Words []string
}

func (p *Path) String() string { return *p.Into }

// Type names the value in help.
func (*Path) Type() string { return "FILE" }

// Set takes a path.
func (p *Path) Set(s string) error {
	*p.Into = files.ExpandHome(s)
	return nil
}

// A List gathers the values of a flag that is given several times.
type List []string

func (l *List) String() string { return strings.Join(*l, ",") }

// Type names the value in help.
func (*List) Type() string { return "LIST" }

// Set adds a value.
func (l *List) Set(s string) error {
	*l = append(*l, s)
	return nil
}

// A Size is a number of bytes, which can be given with a unit.
type Size int64

func (s *Size) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(*s)), " ", "") }

// Type names the value in help.
func (*Size) Type() string { return "SIZE" }

// Set takes a size from one byte.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 500MB or 4GiB", text)
	}
	*s = Size(bytes)
	return nil
}
