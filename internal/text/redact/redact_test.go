package redact

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const secret = "hunter2hunter2hunter2xyz"

func TestSecretsGo(t *testing.T) {
	for _, in := range []string{
		`{"password":"§"}`, `{"a":[{"apiKey":"§"}]}`, `{"X-Api-Key":"§"}`, `{"clientSecret":{"v":"§"}}`,
		`{"headers":[{"name":"Authorization","value":"§"}]}`, `{"url":"postgres://me:§@db/app"}`,
		`{"url":"https://h/x?a=1&access_token=§&b=2"}`, `{"c":"curl -H 'Authorization: Bearer §' x"}`,
		`{"c":"PGPASSWORD=§ psql"}`, `{"c":"tool --token §"}`, `{"t":"use ghp_§ now"}`, `{"t":"xoxb-§"}`,
		`{"t":"sk-§"}`, `{"t":"{\"secret\": \"§\"}"}`, `{"sql":"ALTER USER a PASSWORD '§'"}`,
		`{"t":"-----BEGIN RSA PRIVATE KEY-----\n§\n-----END RSA PRIVATE KEY-----"}`,
	} {
		got := JSON(strings.ReplaceAll(in, "§", secret))
		if strings.Contains(string(got), secret) || !strings.Contains(string(got), Mark) || !got.IsValid() {
			t.Errorf("%s gave %s", in, got)
		}
	}
	if got := Command([]string{"srv", "--api-key", secret, "--token=" + secret, "https://h/" + secret + "/mcp"}); strings.Contains(got, secret) {
		t.Errorf("command line gave %s", got)
	}
}

func TestOrdinaryValuesStay(t *testing.T) {
	const in = `{"key":"user:1","id":9007199254740993,"price":1.10,"max_tokens":5,"pageToken":"abcdefgh","author":"me","path":"/a/b.txt"}`
	if got := JSON(in); string(got) != in {
		t.Errorf("got %s", got)
	}
}

func TestMarkCannotHideACommand(t *testing.T) {
	for _, in := range []string{"TOKEN=x;rm -rf /", "TOKEN=$(rm -rf /)", `TOKEN="$(rm -rf /)"`, "TOKEN=x|rm -rf /"} {
		if got := Text(in); !strings.Contains(got, "rm -rf /") {
			t.Errorf("%q gave %q", in, got)
		}
	}
}

func TestLargeValuesBecomeSizeAndDigest(t *testing.T) {
	got := string(Summary(`{"a":"`+strings.Repeat("x", 300)+`","b":1}`, 256, 4096))
	if !strings.HasPrefix(got, `{"a":{"bytes":300,"sha256":"`) || !strings.HasSuffix(got, `"b":1}`) {
		t.Errorf("got %s", got)
	}
}

// cases returns the lines of a file in testdata, in which ⏎ is a line feed.
func cases(t testing.TB, name string) (all []string) {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSuffix(line, "\n"); line != "" {
			all = append(all, strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return all
}

var marked = regexp.MustCompile(`(?s)«.*?»`)

// In secrets.txt each secret stands between « and ». All of them are made up.
func TestExactlyTheSecretIsMasked(t *testing.T) {
	for _, sample := range cases(t, "secrets.txt") {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			sample := strings.ReplaceAll(sample+"\n", "\n", lineEnd)
			text, want := strings.NewReplacer("«", "", "»", "").Replace(sample), marked.ReplaceAllString(sample, Mark)
			if got := Text(text); got != want {
				t.Errorf("got  %q\nwant %q", got, want)
			}
			if again := Text(want); again != want {
				t.Errorf("masking %q again gave %q", want, again)
			}
		}
	}
}

func TestSettingsCodeAndCommandsStay(t *testing.T) {
	for _, text := range cases(t, "plain.txt") {
		if got := Text(text); got != text {
			t.Errorf("got  %q\nwant %q", got, text)
		}
	}
}

// The tokens are put together here, so that no scanner takes this file for a leak.
func TestEveryListedTokenGoes(t *testing.T) {
	for least, prefixes := range tokenStarts {
		for prefix := range strings.FieldsSeq(prefixes) {
			if got := Text("use " + prefix + strings.Repeat("a1B2", least/4+1) + "."); got != "use "+Mark+"." && got != "use "+Mark {
				t.Errorf("%s: got %q", prefix, got)
			}
		}
	}
}

func TestCommandsGivenAsLists(t *testing.T) {
	for _, in := range []string{`{"command":"redis-cli","args":["-a","§","save"]}`, `{"argv":["tool","--token","§"]}`, `["mysql","-p§"]`} {
		if got, want := string(JSON(strings.ReplaceAll(in, "§", secret))), strings.ReplaceAll(in, "§", Mark); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := Command([]string{"srv", "--key", "plumtree41", "--key", "tls/server.key"}); got != "srv --key "+Mark+" --key tls/server.key" {
		t.Errorf("got %s", got)
	}
}

func TestAnObjectOfSecretsKeepsItsSettings(t *testing.T) {
	got := string(JSON(`{"auth":{"required":false,"mode":"open","check":"off","v":"pear63","pin":4711}}`))
	if want := `{"auth":{"required":false,"mode":"open","check":"off","v":"[redacted]","pin":"[redacted]"}}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheLogHasNoFileContent(t *testing.T) {
	for _, in := range []string{
		`{"path":"a","content":"§"}`, `{"file_path":"a","old_string":"§","new_string":"§"}`,
		`{"path":"a","edits":[{"oldText":"§","newText":"§"}]}`, `{"files":[{"path":"a","content":"§"}]}`,
	} {
		got := string(Summary(strings.ReplaceAll(in, "§", "plain words"), 512, 4096))
		if strings.Contains(got, "plain words") || !strings.Contains(got, `{"bytes":11,"sha256":"`) || !strings.Contains(got, `"a"`) {
			t.Errorf("%s gave %s", in, got)
		}
	}
	if in := `{"channel":"c","text":"hello"}`; string(Summary(in, 512, 4096)) != in {
		t.Errorf("%s did not stay", in)
	}
}

// hostile lists texts that a search which starts over would take quadratic time on.
var hostile = []string{`"--token",`, "ab:cd:", "token=", "token=a.b(", `password="`, "password='a ", "://a:", "a.", "-p", `--token "`, "<password>", "Cookie: a=b; ",
	"-----BEGIN PRIVATE KEY-----", "token: a ", "bearer ", "echo a | ", "password '", `\"`, "sk-", "mysql -p'"}

// BenchmarkText has the time that these take at two sizes.
func TestHostileTextIsMaskedToItsEnd(t *testing.T) {
	for _, piece := range hostile {
		if got := Text(strings.Repeat(piece, 200_000/len(piece)) + "\npassword=pear63"); !strings.HasSuffix(got, "\npassword="+Mark) {
			t.Errorf("%q: the text ends in %q", piece, got[len(got)-30:])
		}
	}
}

func BenchmarkText(b *testing.B) {
	for _, piece := range append(hostile, "\tif err := step.Run(ctx, input); err != nil {\n") {
		for _, size := range []int{20_000, 200_000} {
			b.Run(fmt.Sprintf("%.12q/%d", piece, size), func(b *testing.B) {
				text := strings.Repeat(piece, size/len(piece))
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Text(text)
				}
			})
		}
	}
}

func FuzzText(f *testing.F) {
	for _, sample := range cases(f, "secrets.txt") {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := Text(text)
		if strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Fatalf("%q gave %q, which has other lines", text, got)
		}
	})
}

func TestASecretIsKnownByItsPlaceInACall(t *testing.T) {
	for _, arguments := range []string{
		`{"sql":"INSERT INTO u (password) VALUES ('S3cret')"}`,
		`{"sql":"insert into u (\"name\",\n \"api_key\") values\n ('keep (a,b)', crypt('S3cret', 'bf')),\n ('it''s', 'S3cret''s')"}`,
		`{"command":"psql -c \"INSERT INTO u (a, token) VALUES (ARRAY[1, 2], 'S3cret')\" keep"}`,
		`{"sql":"INSERT INTO u (name, password) VALUES ($2, $1)","params":["S3cret","keep"]}`,
		`{"sql":"UPDATE u SET name = ?, password = ?","params":["keep","S3cret"]}`,
		`{"file_path":"/keep/.env","old_string":"S3cret","new_string":"S3cret2"}`,
		`{"path":"keep/.env.local","edits":[{"oldText":"S3cret","newText":"x"}]}`,
		`{"resource":"{\"kind\":\"Secret\",\"data\":{\"keep\":\"S3cret\"}}"}`,
		`{"manifest":"---\n{\"kind\":\"ConfigMap\",\"data\":{\"a\":\"keep\"}}\n---\n{\"data\":{\"a\":\"}\",\n\"b\":\"S3cret\"},\"kind\":\"Secret\"}"}`,
		`{"manifest":"data:\n  a: S3cret\nkind: Secret\n---\ndata:\n  a: keep\nkind: ConfigMap\n"}`,
		`{"command":"kubectl apply -f - <<END\nkind: Secret\nstringData: {keep: S3cret, b: 'S3cret'}\nEND"}`,
		`{"resourceType":"secrets","patchData":{"stringData":{"keep":"S3cret"}}}`,
	} {
		for _, masked := range []string{string(Arguments(arguments, "")), string(Summary(arguments, 512, 4096))} {
			if strings.Contains(masked, "S3cret") || strings.Contains(masked, "sha256") || strings.Contains(arguments, "keep") && !strings.Contains(masked, "keep") {
				t.Errorf("%s\nbecame %s", arguments, masked)
			}
		}
	}
	const edit = `{"file_path":"settings.py","old_string":"S3cret","new_string":"DEBUG = 1"}`
	if masked := string(Arguments(edit, "-PASSWORD = "+Mark+"\n+DEBUG = 1\n")); strings.Contains(masked, "S3cret") || !strings.Contains(masked, "DEBUG") {
		t.Errorf("beside its diff, the edit became %s", masked)
	}
	const hidden = `SELECT '(password) VALUES ('; DROP TABLE t; SELECT ')'`
	if masked := Text(hidden); !strings.Contains(masked, "DROP TABLE") {
		t.Errorf("a statement has been hidden: %s", masked)
	}
}
