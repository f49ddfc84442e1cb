package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource/mcp"
	issuerPath   = "/.well-known/oauth-authorization-server"
	resourceJSON = `{"resource":"SITE/mcp","authorization_servers":["SITE"],"scopes_supported":["read"]}`
	issuerJSON   = `{"issuer":"SITE","authorization_endpoint":"SITE/authorize","token_endpoint":"SITE/token",
		"registration_endpoint":"SITE/register","code_challenge_methods_supported":["S256"]}`
)

// quirks are how a hosted service departs from the usual.
type quirks struct {
	documents map[string]string // by path; "" removes one
	iss       string            // what the browser brings back
	openLists bool              // only tools/call needs a token
	lifetime  int               // of a token, in seconds
}

// A service is a mock of a hosted server and its authorization server. SITE stands for its address.
type service struct {
	*world
	quirks
	site, url string
	tools     http.Handler

	mu         sync.Mutex // guards the fields below
	consent    url.Values // the query that the browser was sent with
	issued     int
	token      string // the one that is good
	isFailing  bool   // it gives no tokens
	toolsTaken int
}

func (w *world) service(q quirks) *service {
	s := &service{world: w, quirks: q}
	s.documents = map[string]string{resourcePath: resourceJSON, issuerPath: issuerJSON, "/register": `{"client_id":"registered"}`}
	maps.Copy(s.documents, q.documents)
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	for _, name := range []string{"get_time", "set_time", "set_zone"} {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, struct{}, error) {
			s.change(func() { s.toolsTaken++ })
			return nil, struct{}{}, nil
		})
	}
	s.tools = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	site := httptest.NewUnstartedServer(s)
	s.site = "http://" + site.Listener.Addr().String()
	s.url = s.site + "/mcp"
	site.Start()
	w.Cleanup(site.Close)
	return s
}

func (s *service) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/mcp" {
		if s.admits(w, r) {
			s.tools.ServeHTTP(w, r)
		}
		return
	}
	status, body := http.StatusOK, s.documents[r.URL.Path]
	if r.URL.Path == "/token" {
		status, body = s.grant(r)
	} else if body == "" {
		status = http.StatusNotFound
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	must(io.WriteString(w, strings.ReplaceAll(body, "SITE", s.site)))
}

func (s *service) admits(w http.ResponseWriter, r *http.Request) bool {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.openLists && !bytes.Contains(body, []byte("tools/call")):
		return true
	case s.token == "" || r.Header.Get("Authorization") != "Bearer "+s.token:
		w.WriteHeader(http.StatusUnauthorized)
		return false
	case bytes.Contains(body, []byte("set_zone")) && s.consent.Get("scope") != "read zones:write":
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="zones:write"`)
		w.WriteHeader(http.StatusForbidden)
		return false
	}
	return true
}

func (s *service) grant(r *http.Request) (status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isProved := oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == s.consent.Get("code_challenge")
	if r.FormValue("grant_type") == "refresh_token" {
		isProved = r.FormValue("refresh_token") == fmt.Sprint("refresh-", s.issued)
	}
	switch {
	case s.isFailing || !isProved || r.FormValue("client_id") != s.consent.Get("client_id"):
		return http.StatusBadRequest, `{"error":"invalid_grant"}`
	case r.FormValue("resource") == "" || r.FormValue("resource") != s.consent.Get("resource"):
		return http.StatusBadRequest, `{"error":"invalid_target"}`
	}
	s.issued++
	s.token = fmt.Sprint("token-", s.issued)
	return http.StatusOK, fmt.Sprintf(`{"access_token":%q,"token_type":"Bearer","expires_in":%d,"refresh_token":"refresh-%d"}`,
		s.token, cmp.Or(s.lifetime, 3600), s.issued)
}

// login runs the command, plays the browser, and returns what the command printed.
func (s *service) login(flags string) string {
	var out buffer
	cmd := s.command(append([]string{"login", s.url}, strings.Fields(strings.ReplaceAll(flags, "SITE", s.site))...)...)
	cmd.Stdout, cmd.Stderr = &out, &out
	check(cmd.Start())
	eventually(s, "an address or an error", func() bool { return regexp.MustCompile(`state=.*\n|chronoguard: `).MatchString(out.String()) })
	if address := regexp.MustCompile(`http\S+state=\S+`).FindString(out.String()); address != "" {
		consent := must(url.Parse(address)).Query()
		s.change(func() { s.consent = consent })
		answer := url.Values{"code": {"c"}, "state": {consent.Get("state")}}
		if s.iss != "" {
			answer.Set("iss", strings.ReplaceAll(s.iss, "SITE", s.site))
		}
		equal(s, status("GET", consent.Get("redirect_uri")+"?code=c&state=stale", ""), "400")
		equal(s, status("GET", consent.Get("redirect_uri")+"?"+answer.Encode(), ""), "200")
	}
	_ = cmd.Wait() // the output says how it went
	return out.String()
}

func TestLoginOnServersAsTheyReallyAre(t *testing.T) {
	const works = "Logged in"
	issuer := func(old, new string) quirks {
		return quirks{documents: map[string]string{issuerPath: strings.Replace(issuerJSON, old, new, 1)}}
	}
	resource := func(name string) quirks {
		return quirks{documents: map[string]string{resourcePath: strings.Replace(resourceJSON, "SITE/mcp", name, 1), issuerPath: issuerJSON}}
	}
	otherName, noRegistration := issuer(`"SITE"`, `"SITE/cf"`), issuer(`"registration_endpoint":"SITE/register",`, "")
	for name, c := range map[string]struct {
		quirks
		flags, want string
	}{
		"as specified":                 {want: works},
		"iss that was not announced":   {quirks{iss: "SITE"}, "", works},
		"iss of another":               {quirks{iss: "https://other.example"}, "", "its answer was not used"},
		"iss announced and left out":   {issuer("{", `{"authorization_response_iss_parameter_supported":true,`), "", "its answer was not used"},
		"401 only for calls":           {quirks{openLists: true}, "", works},
		"no login at all":              {quirks{openLists: true, documents: map[string]string{resourcePath: ""}}, "", "asks for no login"},
		"no metadata":                  {quirks{documents: map[string]string{resourcePath: "", issuerPath: ""}}, "", works},
		"an issuer of another name":    {otherName, "", "--issuer"},
		"that issuer, trusted":         {otherName, "--issuer SITE/cf", works},
		"another issuer trusted":       {otherName, "--issuer SITE/else", "--issuer"},
		"no registration":              {noRegistration, "", "--client-id ID --port"},
		"a client registered by hand":  {noRegistration, "--client-id mine", works},
		"a metadata document":          {issuer("{", `{"client_id_metadata_document_supported":true,`), "--client-id https://app.example/client.json", works},
		"a metadata document, refused": {quirks{}, "--client-id https://app.example/client.json", "does not take a client ID metadata document"},
		"a resource with a slash":      {resource("SITE/mcp/"), "", works},
		"a resource that is the site":  {resource("SITE/"), "", works},
		"the resource of another":      {resource("SITE/mcp2"), "", "must not be sent here"},
		"no PKCE":                      {issuer("S256", "plain"), "", "PKCE"},
		"a page without TLS":           {issuer("SITE/authorize", "http://login.example/authorize"), "", "needs https"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newWorld(t).service(c.quirks)
			contains(t, s.login(c.flags), c.want)
			saved := must(filepath.Glob(s.home + "/logins/*.json"))
			if c.want != works {
				equal(t, len(saved), 0)
				return
			}
			equal(t, must(os.Stat(saved[0])).Mode().Perm(), 0o600)
			s.guard("--http", s.url).succeeds("get_time", "")
		})
	}
}

func TestATokenIsRefreshedWhenItEndsOrIsRefused(t *testing.T) {
	for name, lifetime := range map[string]int{"ends": 1, "is refused": 3600} {
		t.Run(name, func(t *testing.T) {
			s := newWorld(t).service(quirks{lifetime: lifetime, openLists: true})
			s.login("")
			c := s.guard("--mode", "log", "--saga", "--http", s.url)
			s.change(func() { s.token = "" })
			eventually(t, "a read", func() bool { return !c.call("get_time", "").failed() })
			c.succeeds("set_time", "")

			s.change(func() { s.token, s.isFailing, s.toolsTaken = "", true, 0 })
			contains(t, c.call("set_time", "").text(), "chronoguard login", "!unknown", "!rolled back")
			equal(t, s.statuses(), "done failed")
			s.change(func() { equal(t, s.toolsTaken, 0) })
		})
	}
}

func TestALoginIsGivenMoreRights(t *testing.T) {
	s := newWorld(t).service(quirks{})
	s.login("")
	c := s.guard("--mode", "log", "--http", s.url)
	contains(t, c.call("set_zone", "").text(), "chronoguard login URL --scope zones:write", "!unknown")
	s.login("--scope zones:write")
	c.succeeds("set_zone", "")
}
