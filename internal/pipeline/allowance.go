package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/auditlog"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
	"github.com/chronoguard/chronoguard/internal/project"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// allowanceFor returns the kind of call that a person can allow for good along with this one, or the zero value.
// An allowance stands in for the mode's question only.
func (p *Pipeline) allowanceFor(t *Ticket) approval.Allowance {
	if !t.isWrite() || t.ruling.Name != "" || t.needsFreshApproval() || t.production != "" || p.Untrusted {
		return approval.Allowance{}
	}
	kind, place := kindOf(t)
	if kind == "" {
		return approval.Allowance{}
	}
	// A call that can be undone never stands for one that cannot.
	terms := []string{p.Home.Machine(), p.source.Project, p.source.Name(), p.Env, string(t.parts.facts().Reversibility), kind, place}
	if p.source.OwnName != nil { // two servers may have one name
		terms = append(terms, p.source.Key)
	}
	return approval.Allowance{Key: "always " + ident.Digest(terms...), Kind: kind}
}

// kindOf returns the name of a call's kind, or "", and whatever else has to be equal for two calls of that kind.
func kindOf(t *Ticket) (kind, place string) {
	facts := t.parts.facts()
	isUndoable := facts.Reversibility == compensate.Compensable && facts.NeedsPerson == ""
	if command := t.commandLine(); command != "" {
		return commandKindOf(t, command, isUndoable)
	}
	switch named := namedFiles(t); {
	case t.tool.RunsText([]byte(t.Arguments)) || t.verdict.Class == classify.Destructive && !isUndoable:
		return "just " + string(auditlog.Summary(t.Arguments)), rawjson.Canonical(t.Arguments)
	case named != nil && !isUndoable:
		return "writes to " + strings.Join(named, ", "), ""
	case isUndoable:
		return "any call that can be undone", ""
	}
	return "any call that destroys nothing", ""
}

func commandKindOf(t *Ticket, command string, isUndoable bool) (kind, place string) {
	if given := gjson.Parse(t.Arguments); given.Get(shell.ProgramKey).Exists() { // two lines may be rewritten alike
		command = shell.LineFor(given.Get(shell.ProgramKey).Str, cmp.Or(given.Get("command").Str, given.Get("cmd").Str))
	}
	of := shell.KindOf(command, isUndoable)
	switch {
	case t.Dir == "": // only the other arguments can say where it runs
		others, _ := sjson.Delete(t.Arguments, "command") // the path is a plain name
		return of.Name, rawjson.Canonical(others)
	case of.IsExact:
		return of.Name, ident.Digest(files.Real(t.Dir), shell.InputsOf(command, t.Dir))
	}
	return of.Name, files.RepositoryOf(files.Real(t.Dir))
}

// namedFiles returns the files that an edit names.
func namedFiles(t *Ticket) (paths []string) {
	for _, one := range t.parts {
		for _, path := range one.facts.Writes {
			paths = append(paths, project.Abbreviated(path))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
