package folder

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/tidwall/gjson"
)

// EditIntent reads the arguments of a tool that writes, edits, moves or removes
// files, in the spellings of the clients and servers that are known. If it finds
// no path in them, the intent has no edits and the whole folder is watched.
func EditIntent(tool, arguments string) Intent {
	given := gjson.Parse(arguments)
	if patch, _ := firstText(given, "command", "patchText", "patch", "input"); strings.Contains(patch, "*** Begin Patch") {
		edits := patchEdits(patch)
		return Intent{Edits: edits, Patch: patch, OnlyEdits: edits != nil}
	}
	source, hasSource := firstText(given, "source")
	destination, hasDestination := firstText(given, "destination")
	if hasSource && hasDestination {
		return Intent{Edits: []Edit{{Path: source, IsWhole: true}, {Path: destination, IsWhole: true}}}
	}
	if list := given.Get("replacements"); list.IsArray() {
		return replacementsIntent(list.Array())
	}
	path, hasPath := firstText(given, pathKeys...)
	if !hasPath {
		return Intent{}
	}
	edit := Edit{Path: path, Result: resultOf(tool, given), IsWhole: strings.Contains(tool, "directory")}
	_, hasContent := firstText(given, "content", "contents", "file_text")
	edit.Overwrites = hasContent && !appends(tool, given) && !given.Get("dryRun").Bool()
	mayBeFolder := strings.EqualFold(tool, "delete")
	return Intent{Edits: []Edit{edit}, OnlyEdits: !mayBeFolder}
}

// replacementsIntent reads a list in which each replacement names its own file.
func replacementsIntent(replacements []gjson.Result) Intent {
	var paths []string
	byPath := map[string][]gjson.Result{}
	for _, replacement := range replacements {
		path, hasPath := firstText(replacement, pathKeys...)
		if !hasPath {
			return Intent{}
		}
		if byPath[path] == nil {
			paths = append(paths, path)
		}
		byPath[path] = append(byPath[path], replacement)
	}
	intent := Intent{OnlyEdits: paths != nil}
	for _, path := range paths {
		intent.Edits = append(intent.Edits, Edit{Path: path, Result: replacing(byPath[path])})
	}
	return intent
}

func appends(tool string, given gjson.Result) bool {
	return given.Get("mode").Str == "append" || strings.HasPrefix(tool, "append")
}

func resultOf(tool string, given gjson.Result) func(string) (string, bool) {
	if given.Get("dryRun").Bool() {
		return func(text string) (string, bool) { return text, true }
	}
	if content, ok := firstText(given, "content", "contents", "file_text"); ok {
		if appends(tool, given) {
			return func(text string) (string, bool) { return text + content, true }
		}
		return func(string) (string, bool) { return content, true }
	}
	if list := given.Get("edits"); list.IsArray() {
		return replacing(list.Array())
	}
	return replacing([]gjson.Result{given})
}

func replacing(replacements []gjson.Result) func(string) (string, bool) {
	return func(text string) (string, bool) {
		for _, replacement := range replacements {
			var found bool
			if text, found = replace(text, replacement); !found {
				return "", false
			}
		}
		return text, true
	}
}

// replace reports false if the old text is not there as it is written. Most tools then look for something like it.
func replace(text string, given gjson.Result) (string, bool) {
	old, hasOld := firstText(given, "old_string", "oldString", "oldText", "old_str")
	with, hasNew := firstText(given, "new_string", "newString", "newText", "new_str")
	if !hasOld || !hasNew || old == "" && text != "" {
		return "", false
	}
	if !strings.Contains(text, old) {
		old, with = strings.ReplaceAll(old, "\n", "\r\n"), strings.ReplaceAll(with, "\n", "\r\n")
	}
	count := 1
	for _, key := range []string{"replace_all", "replaceAll", "allow_multiple"} {
		if given.Get(key).Bool() || given.Get("expected_replacements").Int() > 1 {
			count = -1
		}
	}
	return strings.Replace(text, old, with, count), strings.Contains(text, old)
}

// patchHeader matches the lines of an apply_patch text that name a file.
var patchHeader = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*\*\*\* (Add File|Update File|Delete File|Move to): *(.*?)\s*$`)
})

func patchEdits(patch string) (edits []Edit) {
	for _, header := range patchHeader().FindAllStringSubmatch(patch, -1) {
		edits = append(edits, Edit{Path: header[2]})
	}
	return edits
}

// sameButForLayout reports whether a formatter could have made one text of the other.
func sameButForLayout(a, b string) bool {
	bare := func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(`"'();,`+"\ufeff", r) {
			return -1
		}
		return r
	}
	return strings.Map(bare, a) == strings.Map(bare, b)
}
