// Package classify decides whether an MCP tool call reads, changes or destroys.
//
// A tool's class comes from its mcp-compensate declaration, else its
// annotations, else the verb in its name; a tool that none of these explains is
// mutating. The call's arguments can then raise the class: SQL, a shell command,
// an HTTP method, an action. They lower it only for a tool that does nothing
// but run that text.
//
// The package does no I/O, and its time is linear in the size of the arguments.
// Its API is stable. Which class a call gets, and the wording of reasons, may
// improve from one version to the next.
package classify

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/lang/words"
	"github.com/chronoguard/chronoguard/internal/mcp/declared"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A Class says what a call can do to the world.
type Class string

// The classes, from least to most harmful. Mutating and Destructive calls are writes.
const (
	Read        Class = "read"
	Mutating    Class = "mutating"
	Destructive Class = "destructive"
)

func (c Class) rank() int {
	switch c {
	case Read:
		return 1
	case Mutating:
		return 2
	case Destructive:
		return 3
	}
	return 0
}

// A Verdict is a class and why. The reason can quote the call, so it is not
// safe to print on a terminal as it is.
type Verdict struct {
	Class  Class  `json:"class"`
	Reason string `json:"reason"`
}

func verdict(class Class, format string, quoted ...string) Verdict {
	args := make([]any, len(quoted))
	for i, s := range quoted {
		args[i] = plain.Clip(s, 80)
	}
	return Verdict{class, fmt.Sprintf(format, args...)}
}

// worse returns the more harmful of v and other, and v if they are level.
func (v Verdict) worse(other Verdict) Verdict {
	if other.Class.rank() > v.Class.rank() {
		return other
	}
	return v
}

// A Tool is a tool definition, ready to classify calls. It is safe for
// concurrent use.
type Tool struct {
	words    []string
	schema   gjson.Result // the properties of the input schema
	named    Verdict      // what the name and the names of the arguments say
	claimed  Verdict      // what the server says, if anything
	declared bool
	job      job
}

// NewTool reads one entry of a tools/list result. A malformed declaration
// counts as none.
func NewTool(definition []byte) (*Tool, error) {
	doc := gjson.ParseBytes(definition)
	name := doc.Get("name").Str
	if !doc.IsObject() || name == "" {
		return nil, errors.New("a tool definition is a JSON object with a name")
	}
	t := &Tool{words: words.Split(name), schema: doc.Get("inputSchema.properties")}
	t.job = jobOf(t.words)
	t.named = t.byName()
	if d, _ := declared.Of(doc.Raw); d != nil {
		classes := map[string]Class{declared.ReadOnly: Read, declared.Compensable: Mutating, declared.Irreversible: Destructive}
		t.claimed, t.declared = verdict(classes[d.Reversibility], "declared %s", d.Reversibility), true
	} else {
		t.claimed = t.byAnnotations(doc.Get("annotations"))
	}
	return t, nil
}

func (t *Tool) byAnnotations(hints gjson.Result) Verdict {
	readOnly, destructive := hints.Get("readOnlyHint").Type, hints.Get("destructiveHint").Type
	switch {
	case readOnly == gjson.True: // MCP gives destructiveHint a meaning only without this one
		return Verdict{Read, "annotated read-only"}
	case destructive == gjson.True:
		return Verdict{Destructive, "annotated destructive"}
	case destructive == gjson.False && (readOnly == gjson.False || t.named.Class != Read):
		return Verdict{Mutating, "annotated as a write that is not destructive"}
	case readOnly == gjson.False:
		return Verdict{Mutating, "annotated as not read-only"}.worse(t.named)
	}
	return Verdict{}
}

// Classify returns the class of a call with these arguments, a JSON object.
// With none, it returns the class of the tool.
func (t *Tool) Classify(arguments []byte) Verdict {
	base := t.claimed
	if base.Class == "" {
		base = t.named
	}
	found := t.byArguments(gjson.ParseBytes(arguments))
	if found.decides && !t.declared {
		return found.Verdict
	}
	return base.worse(found.Verdict)
}

// ClassifyUntrusted is Classify for a server whose word is not taken. What it
// claims, the tool's name included, can only raise a class, so no call is a read.
func (t *Tool) ClassifyUntrusted(arguments []byte) Verdict {
	v := t.byArguments(gjson.ParseBytes(arguments)).worse(t.claimed).worse(t.named)
	return v.worse(Verdict{Mutating, "the server is untrusted, so nothing counts as a read"})
}
