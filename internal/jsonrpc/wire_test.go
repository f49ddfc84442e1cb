package jsonrpc

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/chronoguard/chronoguard/internal/testenv/seeded"
)

const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{"a":1}}}`

func TestAmbiguousLinesAreRefused(t *testing.T) {
	for line, why := range map[string]string{
		`{"id":1,"method":"tools/call","params":{"name":"read","Name":"delete"}}`:        "letter case",
		`{"id":1,"method":"tools/call","params":{"Name":"delete","name":"read"}}`:        "letter case",
		`{"id":1,"method":"tools/call","params":{"name":"read","n\u0061me":"delete"}}`:   "twice",
		`{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"x":1,"x":2}}}`: "twice",
		`{"id":1,"method":"ping","Method":"tools/call"}`:                                 "letter case",
		`{"id":1,"method":"tools/call","params":{"name":"a"},"paramſ":{}}`:               "letter case",
		`{"id":1,"method":"Tools/Call","params":{"name":"a"}}`:                           "as tools/call",
		`{"method":"tools/call","params":{"name":"a"}}`:                                  "needs an id",
		`{"id":null,"method":"tools/call","params":{"name":"a"}}`:                        "string or a number",
		`{"id":1,"method":"tools/call","params":["a"]}`:                                  "name",
		`{"id":1,"method":["tools/call"],"result":1}`:                                    "string",
		"[" + call + "]":                  "batch",
		"[[" + call + "]]":                "not a JSON-RPC",
		"[]":                              "not a JSON-RPC",
		call + call:                       "one JSON value",
		call[:30]:                         "one JSON value",
		bom + call:                        "byte order mark",
		"{\"id\":1,\r\"method\":\"a\"}":   "line break",
		"{\"id\":1,\"method\":\"a\xff\"}": "UTF-8",
	} {
		_, refusal := FromClient(line + "\n")
		if refusal == nil || !strings.Contains(refusal.Reason, why) || !json.Valid([]byte(refusal.Answer.Line)) {
			t.Errorf("%s: got %v, want a refusal that says %q", line, refusal, why)
		}
	}
}

// checkLine holds the framing's promise: a line is kept byte for byte or is
// refused, and a case-blind parser reads in it what the guard read.
func checkLine(t interface{ Fatalf(string, ...any) }, line string) {
	m, refusal := FromClient(line)
	if refusal != nil {
		if !json.Valid([]byte(refusal.Answer.Line)) {
			t.Fatalf("the answer to %q is not JSON: %s", line, refusal.Answer.Line)
		}
		return
	}
	if m.Line != line {
		t.Fatalf("%q became %q", line, m.Line)
	}
	for _, part := range m.Parts() {
		var other struct {
			Method string
			Params struct{ Name string }
		}
		_ = json.Unmarshal([]byte(part.Line), &other) // params of other methods may have other types
		if (other.Method == "tools/call") != (part.Method == "tools/call") ||
			part.Method == "tools/call" && other.Params.Name != part.Param("name").Str && !strings.ContainsRune(other.Params.Name, '\ufffd') {
			t.Fatalf("%q reads as %+v elsewhere", line, other)
		}
	}
}

func TestAnyLineIsKeptOrRefused(t *testing.T) {
	scraps := []string{`"Name":"x",`, `"name":"y",`, `"METHOD":"tools/call",`, "\r", " ", "{", "}", "[", `\u0041`, `"id":2,`, "é", ""}
	rapid.Check(t, func(t *rapid.T) {
		line := call
		for range rapid.IntRange(0, 3).Draw(t, "edits") {
			at := rapid.OneOf(rapid.IntRange(0, len(line)), rapid.Just(1), rapid.Just(56)).Draw(t, "at")
			line = line[:at] + rapid.SampledFrom(scraps).Draw(t, "scrap") + line[at:]
		}
		checkLine(t, line+"\n")
	})
}

func FuzzFraming(f *testing.F) {
	f.Add(call + "\r\n[{\"method\":\"a\"}]\n")
	f.Fuzz(func(t *testing.T, stream string) {
		r := NewReader(strings.NewReader(stream), 200)
		for {
			line, err := r.Next()
			if long := (*TooLong)(nil); errors.As(err, &long) {
				continue
			} else if err != nil {
				return
			}
			checkLine(t, line)
			FromServer(line)
		}
	})
}

func TestLongLineIsSkippedAndItsIDFound(t *testing.T) {
	big := strings.Repeat("x", 500_000)
	r := NewReader(strings.NewReader(`{"id":7,"result":{"id":1,"a":"`+big+`"}}`+"\n"+
		`{"result":{"a":"`+big+`","id":1},"jsonrpc":"2.0","id":"b"}`+"\n\n"+call), 100_000)
	for _, want := range []string{"7", `"b"`} {
		var long *TooLong
		if _, err := r.Next(); !errors.As(err, &long) || long.ID != want {
			t.Fatalf("got %#v, want id %s", err, want)
		}
	}
	if line, err := r.Next(); line != call+"\n" || err != nil {
		t.Fatalf("got %q, %v", line, err)
	}
}

func TestServerNoiseIsNotAMessage(t *testing.T) {
	for _, line := range []string{"ready", "[INFO] x", `{"level":"info","method":"GET"}`, `{"error":"x"}`, "[1]", "[]", "3"} {
		if _, ok := FromServer(line + "\n"); ok {
			t.Errorf("%s was taken for a message", line)
		}
	}
}

func TestKeysMatchByValue(t *testing.T) {
	if Key(`"\u0061"`) != Key(`"a"`) || Key("1.0") != Key("1") || Key(`"1"`) == Key("1") || Key("9007199254740993") == Key("9007199254740992") {
		t.Error("ids must match by value and by nothing else")
	}
}
