package redact

import (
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
