package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"golang.org/x/oauth2"
)

// Options are what a person adds to a login.
type Options struct {
	Client Client
	// Scopes are asked for beside those that the server names and those of the login before.
	Scopes []string
	// Issuer is a name that the authorization server may go by although that is not its address.
	Issuer string
}

// Run goes through the authorization code flow. show gets the address that the
// person has to open.
func (l *Login) Run(ctx context.Context, options Options, show func(address string)) error {
	found, err := discover(ctx, l.server, options.Issuer)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(options.Client.Port)))
	if err != nil {
		return err
	}
	state, answers := rand.Text(), make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: callback(state, answers)}
	go func() { _ = server.Serve(listener) }() // ends with Shutdown
	defer func() { _ = server.Shutdown(ctx) }()

	config, err := options.Client.introduce(ctx, found, "http://"+listener.Addr().String()+"/callback")
	if err != nil {
		return err
	}
	config.Scopes = l.scopesToAskFor(found, options.Scopes)
	verifier, resource := oauth2.GenerateVerifier(), oauth2.SetAuthURLParam("resource", found.resource)
	show(config.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), resource))

	var answer url.Values
	select {
	case answer = <-answers:
	case <-ctx.Done():
		return errors.New("the browser did not come back in time; run the command again")
	}
	if err := checkAnswer(answer, found); err != nil {
		return err
	}
	token, err := config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(verifier), resource)
	if err != nil {
		return tokenError(err)
	}
	return l.save(saved{Config: config, Token: token, Resource: found.resource})
}

// scopesToAskFor keeps what was granted before when a person asks for more, or other tools would stop working.
func (l *Login) scopesToAskFor(found authority, more []string) []string {
	scopes := slices.Concat(found.scopes, more)
	if len(more) > 0 && l.load() == nil {
		scopes = append(scopes, l.saved.Config.Scopes...)
	}
	if slices.Contains(found.ScopesSupported, "offline_access") {
		scopes = append(scopes, "offline_access")
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// checkAnswer makes sure that the browser comes back from the server that it was sent to (RFC 9207).
// Some servers name themselves without having said that they would.
func checkAnswer(answer url.Values, found authority) error {
	namesItself := answer.Has("iss") || found.AuthorizationResponseIssParameterSupported
	switch {
	case namesItself && answer.Get("iss") != found.Issuer:
		return fmt.Errorf("the browser came back from %q and not from %q, so its answer was not used", answer.Get("iss"), found.Issuer)
	case answer.Has("error"):
		return fmt.Errorf("the login was refused: %q", answer.Get("error"))
	}
	return nil
}

func callback(state string, answers chan<- url.Values) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /callback", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is the answer to another login. Open the address that the terminal shows now.", http.StatusBadRequest)
			return
		}
		select {
		case answers <- r.URL.Query():
		default:
		}
		_, _ = fmt.Fprintln(w, "You can close this tab and go back to the terminal.")
	})
	return mux
}
