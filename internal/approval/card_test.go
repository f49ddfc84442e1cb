package approval_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/classify"
	"github.com/chronoguard/chronoguard/compensate"
	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/text/diff"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

func briefDiff(before, after string) string {
	return approval.Text(approval.DiffLines(diff.JSON(rawjson.Quote(before), rawjson.Quote(after)), approval.Brief))
}

// contains checks that got has each of wants, and none of those that start with "!".
func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if rest, absent := strings.CutPrefix(want, "!"); strings.Contains(got, rest) == absent {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestAChangedFlagShows(t *testing.T) {
	contains(t, briefDiff("AUTH_REQUIRED = True\n", "AUTH_REQUIRED = False\n# tidied\n"), "-AUTH_REQUIRED = True", "+AUTH_REQUIRED = False", "+# tidied")
	contains(t, diff.JSON(`{"auth":{"required":true}}`, `{"auth":{"required":false}}`), `-    "required": true`, `+    "required": false`)
}

func TestAChangedSecretShowsAsAChangedLine(t *testing.T) {
	contains(t, briefDiff("password: pear63\nport: 1\n", "password: plum41\nport: 2\n"), "-password: [redacted]", "+password: [redacted]", "!pear63", "!plum41")
	contains(t, diff.JSON(`{"api_key":"pear63"}`, `{"api_key":"plum41"}`), `-  "api_key": "[redacted]"`, `+  "api_key": "[redacted]"`)
}

func TestTheMentionOfAKeyHidesNothing(t *testing.T) {
	const code = "HEADER = \"-----BEGIN PRIVATE KEY-----\"\n\ndef check():\n    return "
	contains(t, briefDiff(code+"verify()\n", code+"True\n"), "-    return verify()", "+    return True")
}

func TestAKeyIsMaskedFarBelowItsHeader(t *testing.T) {
	key := "-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("cGVhcjYzcGVhcjYzcGVhcjYz\n", 40)
	contains(t, briefDiff(key+"b2xkb2xkb2xkb2xkb2xk\n", key+"bmV3bmV3bmV3bmV3bmV3\n"), "-[redacted]", "+[redacted]", "!cGVh", "!b2xk", "!bmV3")
}

func TestABriefDiffSpendsItsRoomOnChanges(t *testing.T) {
	var before, after strings.Builder
	for i := range 10 {
		filler := strings.Repeat("unchanged\n", 20)
		fmt.Fprintf(&before, "%sold %d\n", filler, i)
		fmt.Fprintf(&after, "%snew %d\n", filler, i)
	}
	contains(t, briefDiff(before.String(), after.String()), "-old 0", "+new 9", "!unchanged")
	contains(t, briefDiff("", strings.Repeat("x\n", 30)), "[+6 changed lines]")

	long := strings.Repeat("é", 900)
	contains(t, briefDiff(long+" admin=false "+long, long+" admin=true "+long), "admin=false", "admin=true")
}

func TestTheHeadlineSaysWhatHappensToWhat(t *testing.T) {
	padded := rawjson.Quote("/* " + strings.Repeat("harmless ", 30) + "*/ DROP TABLE users")
	for want, card := range map[string]approval.Card{
		"Can be undone: write_file on files, /work/app/settings.py": {
			Tool: "write_file", Server: "files", Reversibility: compensate.Compensable, Touches: []string{"/work/app/settings.py"}},
		`PRODUCTION. NO UNDO is known: execute_sql on db, sql "DELETE FROM users"`: {
			Tool: "execute_sql", Server: "db", Reversibility: compensate.Unknown, Production: "yes", Arguments: []byte(`{"sql":"DELETE FROM users"}`)},
		"NO UNDO is known: execute_sql on db, DROP TABLE users": {
			Tool: "execute_sql", Server: "db", Reversibility: compensate.Unknown, RunsText: true, Class: classify.Destructive,
			Reason: "DROP TABLE users", Arguments: []byte(`{"sql":` + padded + `}`)},
		`1 warning. CANNOT be undone: send\x1b on mail, id 7, note "a\nb"`: {
			Tool: "send\x1b", Server: "mail", Reversibility: compensate.Irreversible, Warnings: []string{"w"}, Arguments: []byte(`{"note":"a\nb","id":7}`)},
	} {
		if got := card.Headline(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
