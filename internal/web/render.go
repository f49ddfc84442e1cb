package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
)

// Templates are parsed when they are first needed, so a guard's start does not pay for them.

//go:embed views/*.html
var viewFiles embed.FS

//go:embed assets/page.css
var style string

//go:embed assets/*.js
var scriptFiles embed.FS

// scriptOrder has each script after those whose values it needs at once. They share one scope.
var scriptOrder = []string{"key", "views", "project", "live", "cards", "ticks", "pulse", "forms", "start"}

var toneNames = map[approval.Tone]string{approval.Danger: "danger", approval.Good: "good", approval.Quiet: "quiet", approval.Heading: "heading"}

// inPageWords has a remark name the page's controls, where it names a command's flags.
// Each phrase is long enough to leave alone a command that a remark quotes.
var inPageWords = strings.NewReplacer(
	"; --force overwrites", "; “Overwrite” replaces", ", and --force overwrites", ", and “Overwrite” replaces",
	"from now on --force drops", "from now on “Overwrite” drops", "; --force goes ahead", "; “Overwrite” goes ahead",
	"an undo needs --force", "an undo needs “Overwrite”", "had it, or use --force", "had it, or use “Overwrite”",
	"check, then use --force", "check, then use “Overwrite”",
	"--include PATH takes it back too", "a tick in the preview takes it back too", "`redo` brings", "a redo brings",
)

var views = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"masked":  redact.Text,
		"tone":    func(tone approval.Tone) string { return toneNames[tone] },
		"count":   plain.Count[int],
		"stamp":   stamp,
		"clock":   func(t time.Time) string { return t.Local().Format(time.TimeOnly) },
		"change":  changeOf,
		"terms":   approval.Terms,
		"zone":    func(t time.Time) string { return t.Local().Format("MST") },
		"home":    project.Abbreviated,
		"onPage":  inPageWords.Replace,
		"outcome": outcomeInWords,
		"status":  undo.StatusInWords,
		"state":   undo.StateInWords,
	}).ParseFS(viewFiles, "views/*.html"))
})

func stamp(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

// render writes a view. The templates keep markup out. Control and bidi characters
// are written as escapes here, in the whole output, so that no field can be forgotten.
func render[T any](w io.Writer, view string, data T) error {
	var html strings.Builder
	if err := views().ExecuteTemplate(&html, view, data); err != nil {
		return err
	}
	lines := strings.Split(html.String(), "\n")
	for i, line := range lines {
		lines[i] = plain.Line(line)
	}
	_, _ = io.WriteString(w, strings.Join(lines, "\n")) // if the tab has gone, there is nobody to tell
	return nil
}

// renderNow is render for a part of an answer that goes on. A tab that has gone does not stop the work.
func renderNow[T any](w http.ResponseWriter, view string, data T) {
	_ = render(w, view, data)
	_ = http.NewResponseController(w).Flush()
}

// A document is a whole page, with the policy under which nothing but its own script and style can run.
type document struct {
	document []byte
	policy   string
}

var shell = sync.OnceValue(func() document {
	frame, _ := viewFiles.ReadFile("views/shell.html") // it is embedded
	script := "\"use strict\";\n"
	for _, name := range scriptOrder {
		text, _ := scriptFiles.ReadFile("assets/" + name + ".js") // it is embedded
		script += string(text)
	}
	filled := strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(string(frame))
	policy := "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	return document{[]byte(filled), policy + "; style-src " + hashOf(style) + "; script-src " + hashOf(script)}
})

// hashOf hashes a text as a browser sees it, which is with line feeds even if a checkout has given it CRLF.
func hashOf(inline string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(inline, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
