// Package oauth logs in to a remote server, and keeps and refreshes the token.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A Login is the stored token for one server, if there is one.
type Login struct {
	server, path string

	mu     sync.Mutex // guards loaded and saved, and is held during a refresh
	loaded time.Time  // the file's time when it was read
	saved  saved
}

type saved struct {
	Version int            `json:"version"`
	Config  *oauth2.Config `json:"config"`
	Token   *oauth2.Token  `json:"token"`
	// Resource is what the token is for. A login that was saved without it is refreshed without it.
	Resource string `json:"resource,omitempty"`
}

// For returns the login for a server's URL, kept in dir.
func For(dir, server string) *Login {
	return &Login{server: server, path: filepath.Join(dir, ident.Digest(server)+".json")}
}

// Exists reports whether somebody has logged in.
func (l *Login) Exists() bool {
	_, err := os.Stat(l.path)
	return err == nil
}

// Do sends a request with the token, unless it has credentials of its own. If the
// server refuses the token, Do refreshes it and sends the request once more.
func (l *Login) Do(client *http.Client, req *http.Request) (*http.Response, error) {
	if req.Header.Get("Authorization") != "" {
		return client.Do(req)
	}
	token, err := l.token("")
	if err != nil {
		return nil, err
	}
	if token == nil {
		return client.Do(req)
	}
	token.SetAuthHeader(req)
	resp, err := client.Do(req)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	fresh, _ := l.token(token.AccessToken)
	if fresh == nil {
		return resp, nil // the 401 tells the caller that nothing has run, and that a login is needed
	}
	_ = resp.Body.Close() // only its status mattered
	again := req.Clone(req.Context())
	if again.Body, err = req.GetBody(); err != nil {
		return nil, err
	}
	fresh.SetAuthHeader(again)
	return client.Do(again)
}

// token returns a token that has not expired and is not the refused one, or nil if nobody has logged in.
// The file is looked at each time, so a login takes effect in running guards.
func (l *Login) token(refused string) (*oauth2.Token, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.load()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && !l.saved.isUsable(refused) {
		err = l.refresh(refused)
	}
	if err != nil {
		return nil, fmt.Errorf("the login for this server cannot be used (%w); run `chronoguard login URL` again", err)
	}
	return l.saved.Token, nil
}

func (s saved) isUsable(refused string) bool {
	return s.Token.Valid() && s.Token.AccessToken != refused
}

func (l *Login) load() error {
	info, err := os.Stat(l.path)
	if err != nil || info.ModTime().Equal(l.loaded) {
		return err
	}
	content, err := os.ReadFile(l.path)
	if err == nil {
		l.saved = saved{}
		err = rawjson.Decode(string(content), &l.saved)
	}
	if err == nil && (l.saved.Version != 1 || l.saved.Config == nil || l.saved.Token == nil) {
		err = errors.New("its file is of another version")
	}
	if err == nil {
		l.loaded = info.ModTime()
	}
	return err
}

// refresh works under a lock, since a refresh token may be good for one use only.
func (l *Login) refresh(refused string) error {
	unlock, err := files.Lock(l.path + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	l.loaded = time.Time{}
	if err := l.load(); err != nil || l.saved.isUsable(refused) {
		return err
	}
	next := l.saved
	if next.Token.RefreshToken == "" {
		return errors.New("its token has run out, and cannot be refreshed")
	}
	grant := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {next.Token.RefreshToken}}
	if next.Resource != "" {
		grant.Set("resource", next.Resource)
	}
	// Only this package of the library lets a grant carry further parameters.
	request := clientcredentials.Config{
		ClientID: next.Config.ClientID, ClientSecret: next.Config.ClientSecret,
		TokenURL: next.Config.Endpoint.TokenURL, AuthStyle: next.Config.Endpoint.AuthStyle, EndpointParams: grant,
	}
	// The context of the call is not used. Its trace would take this connection for the call's own.
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	if next.Token, err = request.Token(ctx); err != nil {
		return tokenError(err)
	}
	return l.save(next)
}

// tokenError keeps the body of a refusal out of its error, since that may repeat a secret.
func tokenError(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the authorization server gave no token: HTTP %d %q", refusal.Response.StatusCode, refusal.ErrorCode)
	}
	return err
}

func (l *Login) save(next saved) error {
	next.Version = 1
	l.saved = next
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	return files.Replace(l.path, []byte(rawjson.Encode(l.saved)), 0o600)
}

// Forget removes the token.
func (l *Login) Forget() error { return os.Remove(l.path) }

// plainScope matches a scope that can stand in a command without quotes.
var plainScope = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w:/.@-]{0,199}$`) })

// LacksScope returns an error that says how to get more rights, if a response asks for them.
func LacksScope(resp *http.Response) error {
	challenge := bearerChallenge(resp)
	if resp.StatusCode != http.StatusForbidden || challenge["error"] != "insufficient_scope" {
		return nil
	}
	scopes := strings.Fields(challenge["scope"])
	if len(scopes) == 0 || slices.ContainsFunc(scopes, func(scope string) bool { return !plainScope().MatchString(scope) }) {
		scopes = []string{"SCOPE"}
	}
	return fmt.Errorf("the login lacks the rights for this; a person adds them with `chronoguard login URL --scope %s`", strings.Join(scopes, ","))
}
