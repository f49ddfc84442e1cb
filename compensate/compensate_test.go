package compensate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chronoguard/chronoguard/compensate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func schema(name string) *jsonschema.Resolved {
	var s jsonschema.Schema
	if err := json.Unmarshal(must(os.ReadFile("../spec/"+name+".schema.json")), &s); err != nil {
		panic(err)
	}
	return must(s.Resolve(nil))
}

func result(raw gjson.Result) compensate.Result {
	return compensate.Result{Failed: raw.Get("isError").Bool(), Text: raw.Get("content.0.text").Str, Raw: []byte(raw.Raw)}
}

// reads answers with a vector's results, in order.
type reads []gjson.Result

func (r *reads) Read(context.Context, compensate.Call) (compensate.Result, error) {
	next := (*r)[0]
	*r = (*r)[1:]
	return result(next), nil
}

func TestVectors(t *testing.T) {
	for _, spec := range []struct{ name, field, key, inSchema string }{
		{"mcp-compensate", "declaration", "dev.chronomcp/compensate", "declaration"},
		{"undo-recipes", "recipe", "dev.chronoguard/undo", `{"recipes":[[recipe,!{"tools":"t"}].@join]}`},
	} {
		for line := range strings.Lines(string(must(os.ReadFile("../spec/" + spec.name + ".vectors.jsonl")))) {
			v := gjson.Parse(line)
			t.Run(v.Get("name").Str, func(t *testing.T) {
				recipes, err := compensate.FromTool([]byte(`{"_meta":{"` + spec.key + `":` + v.Get(spec.field).Raw + `}}`))
				schemaErr := schema(spec.name).Validate(v.Get(spec.inSchema).Value())
				if malformed := v.Get("malformed").Bool(); (err != nil) != malformed || (schemaErr != nil) != malformed {
					t.Fatalf("the parser says %v, and the schema %v", err, schemaErr)
				} else if !malformed {
					checkVector(t, recipes, v)
				}
			})
		}
	}
}

func checkVector(t *testing.T, recipes []*compensate.Recipe, v gjson.Result) {
	server := reads(v.Get("reads").Array())
	plan := compensate.Prepare(t.Context(), recipes, compensate.Call{Tool: "t", Arguments: []byte(v.Get("arguments").Raw)}, "op", &server)
	if err := plan.Finish(t.Context(), new(result(v.Get("result"))), &server); err != nil || string(plan.Reversibility()) != v.Get("reversibility").Str {
		t.Fatalf("got %s %v, %v", plan.Reversibility(), plan.Gaps(), err)
	}
	stages, err := plan.Inverses(t.Context(), plan.After())
	got := ""
	if err == nil {
		got = gjson.GetBytes(must(json.Marshal(stages)), "@flatten").Raw
	}
	if want := v.Get("inverses|@ugly").Raw; got != want {
		t.Fatalf("got %s (%v), want %s", got, err, want)
	}
}

func TestShippedProfilesFitTheSchema(t *testing.T) {
	for _, path := range append(must(filepath.Glob("../internal/target/mcptools/profiles/*.yaml")), "../examples/sql-profile/profile.yaml") {
		var profile any
		if err := yaml.Unmarshal(must(os.ReadFile(path)), &profile); err != nil {
			t.Fatal(err)
		}
		if err := schema("undo-recipes").Validate(profile); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func declare(path string) []byte {
	return []byte(`{"inputSchema":{"properties":{"name":{}}},"_meta":{"dev.chronomcp/compensate":{"reversibility":"compensable",
		"compensation":{"toolName":"undo","parameterMapping":{"a":` + string(must(json.Marshal(path))) + `}}}}}`)
}

func TestLint(t *testing.T) {
	for _, c := range [][3]string{
		{"$.input.name", `{"inputSchema":{"required":["a"]}}`, ""},
		{"$.input.name", "", "not a tool of this server"},
		{"$.input.name", `{"inputSchema":{"required":["id"]}}`, `requires "id"`},
		{"$.input.title", "{}", `names "title"`},
		{"$.output.id", "{}", "did you mean $.output.structuredContent.id"},
	} {
		tools := map[string][]byte{"t": declare(c[0])}
		if c[1] != "" {
			tools["undo"] = []byte(c[1])
		}
		got := strings.Join(must(compensate.FromTool(tools["t"]))[0].Lint("t", func(name string) []byte { return tools[name] }), "")
		if !strings.Contains(got, c[2]) || (got == "") != (c[2] == "") {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

// FuzzPaths checks the resolver against a plain walk of the decoded value.
func FuzzPaths(f *testing.F) {
	f.Add("$.input.a.b", `{"a":{"b":[1]},"a.b":2}`)
	f.Fuzz(func(t *testing.T, path, arguments string) {
		recipes, err := compensate.FromTool(declare(path))
		var want any
		if err != nil || !strings.HasPrefix(path, "$.input") || !wellFormed(arguments) || json.Unmarshal([]byte(arguments), &want) != nil {
			return
		}
		for _, key := range strings.Split(path, ".")[2:] {
			object, _ := want.(map[string]any)
			want = object[key]
		}
		stages, err := compensate.Prepare(t.Context(), recipes, compensate.Call{Arguments: []byte(arguments)}, "op", nil).Inverses(t.Context(), "")
		var got struct{ A any }
		if err == nil {
			must(0, json.Unmarshal(stages[0][0].Arguments, &got))
		}
		if string(must(json.Marshal(got.A))) != string(must(json.Marshal(want))) || (err == nil) != (want != nil) {
			t.Fatalf("%s in %s: got %v (%v), want %v", path, arguments, got.A, err, want)
		}
	})
}

// wellFormed is what the guard demands of a client: valid, and no key twice.
func wellFormed(text string) bool { return jsontext.Value(text).IsValid() }

// BenchmarkRepeatedRead has a recipe ask 50 times for one large read. The time for each entity must not grow with the graph.
func BenchmarkRepeatedRead(b *testing.B) {
	const recipe = `{"state": "args.names.map(name, server.read('graph', {}).data.entities[0].name)", "irreversible": true}`
	recipes := must(compensate.FromTool([]byte(`{"_meta":{"dev.chronoguard/undo":` + recipe + `}}`)))
	call := compensate.Call{Tool: "t", Arguments: []byte(`{"names":[` + strings.Repeat(`"a",`, 49) + `"a"]}`)}
	for _, entities := range []int{500, 5000} {
		graph := gjson.Parse(`{"structuredContent":{"entities":[` + strings.Repeat(`{"name":"a","observations":["b"]},`, entities) + `{}]}}`)
		b.Run(fmt.Sprint(entities), func(b *testing.B) {
			for b.Loop() {
				if plan := compensate.Prepare(b.Context(), recipes, call, "op", &reads{graph}); plan.Before() == "" {
					b.Fatal(plan.Gaps())
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*entities), "ns/entity")
		})
	}
}
