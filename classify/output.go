package classify

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// This file recognises a reading tool that is told where to save what it reads.

var (
	// In a name such as outputFilePath, one of the first kind comes before one of the second.
	savingWords = words.NewSet("output out save dest destination export download write dump")
	placeWords  = words.NewSet("path file filename filepath dir directory folder location to as name uri table bucket")
	// These name a file, and do not say whether it is read or written.
	fileArguments = words.NewSet("filename filepath file path localpath target targetpath dir directory folder")

	// A tool of such a name makes something, unless the name also says that it examines one.
	products  = words.NewSet("screenshot snapshot pdf capture recording trace dump render rendered export download har heap heapsnapshot")
	examining = words.NewSet("read analyze analyse parse list ls describe compare diff extract search find ocr view inspect info metadata check validate verify query")
	// A browser has no files to read, so a file's name is where its output goes.
	browserWords = words.NewSet("browser playwright puppeteer")

	saysSaving = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\bto (?:save|write|store|export|download)\b|\b(?:be|is|are) (?:saved|written|downloaded) (?:to|as|in|into|at|there|here)\b|` +
			`^(?:save|write|export|output)s?\b|\b(?:output|destination) (?:file|path|dir)`)
	})
)

// savesTo reports whether an argument names a place that the call writes to.
// schema describes the object that the argument is in.
func (t *Tool) savesTo(key string, value, schema gjson.Result) bool {
	name, parts := squash(key), words.Split(key)
	switch {
	case outputArguments[name]:
		return true
	case value.Type != gjson.String:
		return false
	case len(parts) == 1 && savingWords[name]:
		return looksLikeFile(value.Str)
	case len(parts) > 1 && savingWords.Any(parts[:len(parts)-1]) && placeWords[parts[len(parts)-1]]:
		// export_name and destination_name say which thing to read.
		return parts[len(parts)-1] != "name" || slices.Contains(parts, "file")
	case len(parts) == 0 || !fileArguments[name] && !placeWords[parts[len(parts)-1]] || parts[len(parts)-1] == "name" && name != "filename":
		return false
	}
	if saysSaving().MatchString(schema.Get(gjson.Escape(key) + ".description").Str) {
		return true
	}
	produces := products.Any(t.words) && !examining.Any(t.words)
	inBrowser := browserWords.Any(t.words) && (name == "filename" || name == "filepath")
	namesItsOutput := fileArguments[name] || products.Any(parts) || slices.Contains(parts, "report")
	return produces && namesItsOutput || inBrowser
}

// looksLikeFile tells output=report.csv from output=json.
func looksLikeFile(value string) bool {
	isMediaType := strings.HasPrefix(value, "application/") || strings.HasPrefix(value, "text/") || strings.HasPrefix(value, "image/")
	return !isMediaType && !strings.ContainsAny(value, " ={") && (strings.ContainsAny(value, `/\`) || len(path.Ext(value)) > 1)
}

// nestedOutput returns the name of an argument within an object, such as options.path, that the call writes to.
func (t *Tool) nestedOutput(key string, object gjson.Result) (found string) {
	schema := t.schema.Get(gjson.Escape(key) + ".properties")
	object.ForEach(func(inner, value gjson.Result) bool {
		if given(value) && t.savesTo(inner.Str, value, schema) {
			found = key + "." + inner.Str
		}
		return found == ""
	})
	return found
}
