package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/chronoguard/chronoguard/internal/sys/loopback"
)

// Discovery follows https://modelcontextprotocol.io/specification/2025-11-25/basic/authorization.
// The SDK's own passes over metadata that does not match, and then fails with an error about something else.

const maxMetadataBytes = 1 << 20

// An authority is where and how to get a token for a server.
type authority struct {
	oauthex.AuthServerMeta
	resource string   // what the server calls itself
	scopes   []string // what it asks for
}

// discover finds the authority of a server. trustedIssuer is a name that it may go by besides its address, or "".
func discover(ctx context.Context, server, trustedIssuer string) (authority, error) {
	address, err := url.Parse(server)
	if err != nil {
		return authority{}, errors.New("the server's URL is not valid")
	}
	challenge, isChallenged, err := provokeChallenge(ctx, server)
	if err != nil {
		return authority{}, err
	}
	resource, err := findResource(ctx, address, challenge["resource_metadata"])
	switch {
	case err != nil:
		return authority{}, err
	case resource == nil && !isChallenged:
		return authority{}, errors.New("the server asks for no login, and publishes no way to log in. If it needs a key, give the guard --header")
	case resource == nil: // in revision 2025-03-26 a server is its own authority
		resource = &oauthex.ProtectedResourceMetadata{Resource: server, AuthorizationServers: []string{origin(address)}}
	}
	found := authority{resource: resource.Resource, scopes: resource.ScopesSupported}
	if asked := strings.Fields(challenge["scope"]); len(asked) > 0 {
		found.scopes = asked
	}
	found.AuthServerMeta, err = findIssuer(ctx, resource.AuthorizationServers[0], trustedIssuer)
	return found, err
}

// provokeChallenge makes a request without a token. Some servers let that pass, and refuse only calls of tools.
func provokeChallenge(ctx context.Context, server string) (challenge map[string]string, isChallenged bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, server, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, false, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, false, errors.Unwrap(err) // without the URL, which may hold a key
	}
	defer func() { _ = resp.Body.Close() }() // only its headers matter
	return bearerChallenge(resp), resp.StatusCode == http.StatusUnauthorized, nil
}

// bearerChallenge returns the parameters with which a response asks for a token.
func bearerChallenge(resp *http.Response) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // one that cannot be read says nothing
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params
		}
	}
	return nil
}

// findResource returns the server's metadata (RFC 9728), or nil if it has none.
func findResource(ctx context.Context, server *url.URL, announced string) (*oauthex.ProtectedResourceMetadata, error) {
	root := origin(server) + "/.well-known/oauth-protected-resource"
	places := []string{root + strings.TrimSuffix(server.EscapedPath(), "/"), root}
	if announced != "" {
		places = slices.Insert(places, 0, announced)
	}
	found, err := firstDocument[oauthex.ProtectedResourceMetadata](ctx, places)
	switch {
	case err != nil || found == nil:
		return nil, err
	case !covers(found.Resource, server):
		return nil, fmt.Errorf("the server's metadata is about %q, and a token for that must not be sent here. "+
			"If that is the server you mean, use it as the URL, for login and for --http", found.Resource)
	case len(found.AuthorizationServers) == 0:
		return nil, errors.New("the server's metadata names no authorization server. Give the guard a token with --header")
	}
	return found, nil
}

// covers reports whether a resource is the server, or a folder of addresses that holds it.
func covers(resource string, server *url.URL) bool {
	named, err := url.Parse(resource)
	if err != nil || !strings.EqualFold(origin(named), origin(server)) {
		return false
	}
	return strings.HasPrefix(server.Path+"/", strings.TrimSuffix(named.Path, "/")+"/")
}

// findIssuer returns the metadata of an authorization server (RFC 8414).
func findIssuer(ctx context.Context, issuer, trustedIssuer string) (none oauthex.AuthServerMeta, err error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return none, fmt.Errorf("the server names %q as its authorization server, which is no address", issuer)
	}
	host, path := origin(address), strings.TrimSuffix(address.EscapedPath(), "/")
	found, err := firstDocument[oauthex.AuthServerMeta](ctx, slices.Compact([]string{
		host + "/.well-known/oauth-authorization-server" + path,
		host + "/.well-known/openid-configuration" + path,
		host + path + "/.well-known/openid-configuration",
	}))
	switch {
	case err != nil:
		return none, err
	case found == nil: // revision 2025-03-26 has these defaults
		base := host + path
		return oauthex.AuthServerMeta{
			Issuer: issuer, AuthorizationEndpoint: base + "/authorize", TokenEndpoint: base + "/token", RegistrationEndpoint: base + "/register",
		}, nil
	case !sameIssuer(found.Issuer, issuer) && !sameIssuer(found.Issuer, cmp.Or(trustedIssuer, issuer)):
		return none, fmt.Errorf("the authorization server at %q calls itself %q. It could be posing as another. "+
			"If you know both to belong to this service, log in again and give the second as --issuer", issuer, found.Issuer)
	case !slices.Contains(found.CodeChallengeMethodsSupported, "S256"):
		return none, errors.New("the authorization server does not offer PKCE with S256, so a login would not be safe. Give the guard a token with --header")
	}
	registration := cmp.Or(found.RegistrationEndpoint, found.TokenEndpoint)
	return *found, cmp.Or(checkAddress(found.AuthorizationEndpoint), checkAddress(found.TokenEndpoint), checkAddress(registration))
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func origin(address *url.URL) string { return address.Scheme + "://" + address.Host }

// checkAddress refuses an address at which others could read or change what is sent.
func checkAddress(text string) error {
	address, err := url.Parse(text)
	if err == nil && (address.Scheme == "https" || address.Scheme == "http" && loopback.Is(address.Hostname())) {
		return nil
	}
	return fmt.Errorf("the login would go through %q, and it needs https", text)
}

// firstDocument returns the JSON at the first place that has some, or nil.
func firstDocument[T oauthex.ProtectedResourceMetadata | oauthex.AuthServerMeta](ctx context.Context, places []string) (*T, error) {
	for _, place := range places {
		content, err := fetchMetadata(ctx, place)
		if err != nil {
			return nil, err
		}
		var document T
		if json.Unmarshal(content, &document) == nil {
			return &document, nil
		}
	}
	return nil, nil
}

// fetchMetadata returns nil if there is nothing at the address.
func fetchMetadata(ctx context.Context, address string) ([]byte, error) {
	if err := checkAddress(address); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, fmt.Errorf("read the login's metadata from %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer func() { _ = resp.Body.Close() }() // it has been read as far as it matters
	switch {
	case resp.StatusCode >= http.StatusInternalServerError:
		return nil, fmt.Errorf("%s answered HTTP %d when asked how to log in; try again later", req.URL.Host, resp.StatusCode)
	case resp.StatusCode != http.StatusOK:
		return nil, nil
	}
	return io.ReadAll(io.LimitReader(resp.Body, maxMetadataBytes))
}
