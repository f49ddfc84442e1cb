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
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
	"github.com/chronoguard/chronoguard/internal/text/redact"
	"github.com/chronoguard/chronoguard/internal/undo"
)

// Templates are parsed when they are first needed, so a guard's start does not pay for them.

//go:embed views/*.html
var viewFiles embed.FS

var (
	//go:embed assets/page.css
	style string
	//go:embed assets/page.js
	script string
)

var toneNames = map[approval.Tone]string{approval.Danger: "danger", approval.Good: "good", approval.Quiet: "quiet", approval.Heading: "heading"}

var views = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"masked": redact.Text,
		"tone":   func(tone approval.Tone) string { return toneNames[tone] },
		"count":  plain.Count[int],
		"stamp":  func(t time.Time) string { return t.Local().Format(time.DateTime) },
		"clock":  func(t time.Time) string { return t.Local().Format(time.TimeOnly) },
		"change": changeOf,
		"terms":  approval.Terms,
		"where":  func(step store.Step) string { return stepView{Step: step}.Where() },
		"status": undo.StatusInWords,
		"state":  undo.StateInWords,
	}).ParseFS(viewFiles, "views/*.html"))
})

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
	_, err := io.WriteString(w, strings.Join(lines, "\n"))
	return err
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
	filled := strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(string(frame))
	policy := "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	return document{[]byte(filled), policy + "; style-src " + hashOf(style) + "; script-src " + hashOf(script)}
})

// hashOf hashes a text as a browser sees it, which is with line feeds even if a checkout has given it CRLF.
func hashOf(inline string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(inline, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
