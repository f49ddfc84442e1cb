package jsonrpc

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

const (
	bom      = "\ufeff"
	maxDepth = 10_000 // jsontext's
)

// strict refuses a key that is given twice. It accepts lone surrogates, which JavaScript writes when it cuts a string.
var strict = []jsontext.Options{jsontext.AllowInvalidUTF8(true)}

var (
	envelopeKeys = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	callKeys     = []string{"name", "arguments", "_meta", "requestState", "inputResponses", "task"}
)

// A Refusal says why a client's line is not forwarded.
type Refusal struct {
	Reason string
	Answer Message // what to tell the client
}

func (r *Refusal) Error() string { return r.Reason }

// Refuse makes the Refusal for m, with an error for each request in it.
func Refuse(m Message, code int, reason string) *Refusal {
	var answers []Message
	text := "chronoguard did not forward this: " + reason
	for _, part := range m.Parts() {
		if part.IsRequest() && validID(part.ID) {
			answers = append(answers, Failure(part.ID, code, text))
		}
	}
	switch {
	case answers == nil:
		return &Refusal{reason, Failure("", code, text)}
	case m.Batch != nil:
		return &Refusal{reason, Batch(answers)}
	}
	return &Refusal{reason, answers[0]}
}

// FromClient parses a line strictly. It refuses every line that the guard and
// a server could read in two ways, for the server's reading is the one that acts.
func FromClient(line string) (Message, *Refusal) {
	body := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	if !jsontext.Value(body).IsValid(strict...) || !utf8.ValidString(body) {
		return Message{}, refuseSyntax(body)
	}
	m, fault := parse(line)
	if strings.ContainsAny(body, "\r\n") {
		fault = "it has a line break inside; send each message on one line"
	}
	for _, part := range m.Parts() {
		fault = cmp.Or(fault, checkClient(part))
		if m.Batch != nil && part.Method == "tools/call" {
			fault = cmp.Or(fault, "a batch cannot hold tools/call; send each call on a line of its own")
		}
	}
	if fault != "" {
		return Message{}, Refuse(m, CodeInvalidRequest, fault)
	}
	return m, nil
}

func refuseSyntax(body string) *Refusal {
	m, _ := FromServer(body)
	switch {
	case strings.HasPrefix(body, bom):
		return Refuse(m, codeParse, "the line starts with a byte order mark; send UTF-8 without one")
	case !utf8.ValidString(body):
		return Refuse(m, codeParse, "the line is not UTF-8")
	case rawjson.Valid(body):
		return Refuse(m, CodeInvalidRequest, "an object has the same key twice")
	case m.IsRequest() && strings.Count(body, "[")+strings.Count(body, "{") > maxDepth:
		return Refuse(m, codeParse, "the line nests deeper than 10,000 levels, or is not JSON")
	}
	return Refuse(Message{}, codeParse, "the line is not one JSON value")
}

func checkClient(m Message) string {
	switch {
	case m.Method == "" && m.Result == "" && m.Error == "":
		return "it is not a JSON-RPC message"
	case m.Method != "" && (m.Result != "" || m.Error != ""):
		return "it is both a request and a response"
	case m.IsRequest() && !validID(m.ID):
		return "a request's id must be a string or a number"
	case m.Method == "tools/call":
		return checkCall(m)
	case strings.EqualFold(strings.Trim(m.Method, " \t\r\n\x00"), "tools/call"):
		return fmt.Sprintf("write the method %q as tools/call", m.Method)
	}
	return ""
}

func checkCall(m Message) (fault string) {
	params := gjson.Parse(m.Params)
	if m.ID == "" {
		return "tools/call needs an id"
	}
	named := false
	params.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			named = value.Type == gjson.String && value.Str != ""
		case "arguments":
			if !value.IsObject() && value.Type != gjson.Null {
				fault = "the arguments of tools/call must be an object"
			}
		default:
			fault = rawjson.CaseVariant(key.Str, callKeys)
		}
		return fault == ""
	})
	if fault == "" && !named {
		return "tools/call needs the tool's name in params.name"
	}
	return fault
}

func validID(id string) bool {
	return id != "" && (id[0] == '"' || id[0] == '-' || id[0] >= '0' && id[0] <= '9') && gjson.Valid(id) && utf8.ValidString(id)
}

// A longer line from a server has only its outline checked. No banner is that
// long, and checking the rest would take longer than relaying it.
const checkedUpTo = 64 << 10

// FromServer parses a line leniently. It reports false for anything that is
// not JSON-RPC, such as a banner or a log line, and returns what it could read.
func FromServer(line string) (Message, bool) {
	line = strings.TrimPrefix(line, bom)
	m, _ := parse(line)
	if len(line) <= checkedUpTo && !rawjson.Valid(line) || !strings.HasSuffix(strings.TrimRight(line, "] \t\r\n"), "}") {
		return m, false
	}
	for _, part := range m.Parts() {
		answers := part.ID != "" && (part.Result != "" || part.Error != "")
		if !answers && (part.Method == "" && part.Error == "" || !gjson.Get(part.Line, "jsonrpc").Exists()) {
			return m, false
		}
	}
	return m, true
}

// parse takes JSON apart, and names a fault in its keys if there is one.
func parse(line string) (m Message, fault string) {
	doc := gjson.Parse(line)
	if doc.IsArray() {
		for _, item := range doc.Array() {
			part, partFault := envelope(item)
			part.Line = item.Raw + "\n"
			m.Batch, fault = append(m.Batch, part), cmp.Or(fault, partFault)
		}
	} else {
		m, fault = envelope(doc)
	}
	m.Line = line
	return m, fault
}

func envelope(doc gjson.Result) (m Message, fault string) {
	doc.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "jsonrpc":
		case "id":
			m.ID = value.Raw
		case "method":
			if m.Method = value.Str; m.Method == "" {
				fault = "the method must be a string"
			}
		case "params":
			m.Params = value.Raw
		case "result":
			m.Result = value.Raw
		case "error":
			if value.Type != gjson.Null {
				m.Error = value.Raw
			}
		default:
			fault = cmp.Or(fault, rawjson.CaseVariant(key.Str, envelopeKeys))
		}
		return true
	})
	return m, fault
}
