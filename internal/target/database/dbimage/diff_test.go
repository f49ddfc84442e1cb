package dbimage

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/chronoguard/chronoguard/internal/testenv/seeded"
)

func TestALineGivesItsValuesBack(t *testing.T) {
	value := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOf(rapid.SampledFrom([]byte("\\Nnt\t\n\r\x00\xff"))))
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(value, 1, 4).Draw(t, "values")
		line := AppendRow(nil, values)
		if slices.Contains(line, '\n') || !reflect.DeepEqual(Values(line), values) {
			t.Fatalf("%q has become %q", values, Values(line))
		}
	})
}

func TestADifferenceCountsEqualRows(t *testing.T) {
	content := &Content{dir: t.TempDir()}
	rows := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "a\tb"}), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		tableOf := func(lines []string) Table {
			w := content.NewWriter()
			for _, line := range lines {
				must(w.Add([]byte(line), line)) // the signs cut it into several chunks
			}
			chunks, err := w.Chunks()
			must(err)
			return Table{Chunks: chunks}
		}
		a, b := rows.Draw(t, "a"), rows.Draw(t, "b")
		onlyA, _, err := content.difference(tableOf(a), tableOf(b))
		must(err)
		var got []string
		must(content.EachRow(onlyA.Chunks, func(line []byte) error {
			got = append(got, string(line))
			return nil
		}))
		for _, line := range b {
			if at := slices.Index(a, line); at >= 0 {
				a = slices.Delete(a, at, at+1)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(a))) {
			t.Fatalf("got %q, want %q", got, a)
		}
	})
}

// The sample has version 1 of each format.
func TestAStoredImageStillOpens(t *testing.T) {
	content := &Content{dir: "testdata/1/content"}
	image, err := content.image(readHead("testdata/1/database").Image)
	if err != nil {
		t.Fatal(err)
	}
	definitions, definitionsErr := content.Definitions(image)
	samples, err := samplesOf(content, image.Table("public.users"))
	if err != nil || definitionsErr != nil || len(definitions) == 0 || !slices.Equal(samples, []string{`{"id":"1","name":"kept in an image"}`}) {
		t.Fatalf("it has %d definitions and the rows %q (%v, %v)", len(definitions), samples, definitionsErr, err)
	}
}
