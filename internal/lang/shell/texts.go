package shell

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// This file works out the text that a program reads, so that a query is known however it is passed.

// knownTexts has each text as values, which are not known if they have the mark computed.
type knownTexts struct {
	// input is what the present statement reads, and piped what the last pipe gives to which.
	input values
	piped pipedText
	// files has, by clean path, what the command itself has written.
	files map[string]values
	// mayAllHaveChanged is set once a program has run that may have written to any file.
	mayAllHaveChanged bool
}

type pipedText struct {
	to   *syntax.Stmt
	text values
}

func (t *tracer) textGivenTo(stmt *syntax.Stmt) values {
	for _, r := range slices.Backward(stmt.Redirs) { // the last one counts
		switch {
		case r.Hdoc != nil:
			return t.hereDocument(r)
		case r.Op == syntax.WordHdoc:
			return t.valuesOf(t.word(r.Word))
		case r.Op == syntax.RdrIn:
			return t.textOfFile(t.word(r.Word))
		}
	}
	if t.texts.piped.to == stmt {
		return t.texts.piped.text
	}
	return unknown
}

func (t *tracer) hereDocument(r *syntax.Redirect) values {
	if isQuoted := r.Word.Lit() == "" || strings.Contains(r.Word.Lit(), `\`); isQuoted {
		return values{r.Hdoc.Lit()}
	}
	var text strings.Builder
	for _, part := range r.Hdoc.Parts {
		writePart(&text, part, "$`\\", t.markPart)
	}
	return t.valuesOf(text.String())
}

// textPrintedBy knows echo, printf and cat.
func (t *tracer) textPrintedBy(stmt *syntax.Stmt) values {
	name := cmp.Or(wordsOf(stmt)...)
	if name != "echo" && name != "printf" && name != "cat" {
		return unknown
	}
	args := t.wordsOf(stmt)[1:]
	switch {
	case name == "cat" && len(args) == 0:
		return t.textGivenTo(stmt)
	case name == "cat" && len(args) == 1:
		return t.textOfFile(args[0])
	case name == "echo" && !strings.HasPrefix(cmp.Or(args...), "-"):
		return t.valuesOf(strings.Join(args, " "))
	case name == "printf" && len(args) == 1 && !strings.Contains(args[0], "%"):
		return t.valuesOf(strings.ReplaceAll(args[0], `\n`, "\n"))
	}
	return unknown
}

// noteTextWritten remembers the text that a statement has printed into a file.
func (t *tracer) noteTextWritten(stmt *syntax.Stmt, text values) {
	for _, r := range stmt.Redirs {
		if r.Op != syntax.RdrOut || r.N != nil {
			continue
		}
		for _, name := range t.absolute(t.valuesOf(t.word(r.Word))) {
			t.texts.files[path.Clean(name)] = text
		}
	}
}

// textOfFile returns what a file will hold when the present statement reads it.
func (t *tracer) textOfFile(word string) (texts values) {
	if word == "-" {
		return t.texts.input
	}
	for _, name := range t.absolute(t.valuesOf(word)) {
		writes := t.countWritesTo(path.Clean(name))
		written, isWritten := t.texts.files[path.Clean(name)]
		switch {
		case t.texts.mayAllHaveChanged || strings.Contains(name, computed):
			return unknown
		case isWritten && writes == 1:
			texts = texts.or(written)
		case writes > 0:
			return unknown
		default:
			texts = texts.or(textOnDisk(name))
		}
	}
	return texts
}

// countWritesTo counts the writes so far that may be to a file. A program's write to its folder as such is none.
func (t *tracer) countWritesTo(name string) (count int) {
	for _, write := range t.Writes {
		written := path.Clean(write.Name)
		if written == name || strings.ContainsAny(written, "*?[") || write.IsWhole && strings.HasPrefix(name, written+"/") {
			count++
		}
	}
	return count
}

func textOnDisk(name string) values {
	info, err := os.Stat(filepath.FromSlash(name))
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return unknown
	}
	text, err := files.ReadText(name)
	if err != nil {
		return unknown
	}
	return values{text}
}

// onlySetsVariables recognises `set -a` and `source .env`.
func onlySetsVariables(c call) bool {
	return c.name == "set" || (c.name == "source" || c.name == ".") && len(c.args) == 1 && strings.Contains(path.Base(c.args[0]), "env")
}
