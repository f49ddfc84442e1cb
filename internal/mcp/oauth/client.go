package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// A Client is how chronoguard is known to an authorization server.
type Client struct {
	// ID is one that a person has registered, or the https address of a client ID
	// metadata document. Without one, the client registers itself.
	ID     string
	Secret string
	Port   int // of the redirect address on loopback; 0 is any
}

const registerByHand = "Register an OAuth app with the service, with the redirect address http://127.0.0.1:8976/callback, " +
	"and log in with --client-id ID --port 8976. Or give the guard a token with --header"

// introduce returns the settings of a client that the authority knows.
func (c Client) introduce(ctx context.Context, found authority, redirect string) (*oauth2.Config, error) {
	methods := found.TokenEndpointAuthMethodsSupported
	switch {
	case strings.HasPrefix(c.ID, "https://") && c.Secret == "" && !found.ClientIDMetadataDocumentSupported:
		return nil, errors.New("the authorization server does not take a client ID metadata document. Log in without --client-id, or with an ID that you registered")
	case c.ID == "" && found.RegistrationEndpoint == "":
		return nil, errors.New("the authorization server does not let clients register themselves. " + registerByHand)
	case c.ID == "":
		registered, err := oauthex.RegisterClient(ctx, found.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
			ClientName: "chronoguard", ApplicationType: "native", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}, http.DefaultClient)
		if err != nil {
			return nil, fmt.Errorf("the authorization server did not register chronoguard (%.200q). %s", err.Error(), registerByHand)
		}
		c.ID, c.Secret, methods = registered.ClientID, registered.ClientSecret, []string{registered.TokenEndpointAuthMethod}
	}
	return &oauth2.Config{
		ClientID: c.ID, ClientSecret: c.Secret, RedirectURL: redirect,
		Endpoint: oauth2.Endpoint{AuthURL: found.AuthorizationEndpoint, TokenURL: found.TokenEndpoint, AuthStyle: c.authStyle(methods)},
	}, nil
}

func (c Client) authStyle(methods []string) oauth2.AuthStyle {
	switch {
	case c.Secret == "", slices.Contains(methods, "client_secret_post"):
		return oauth2.AuthStyleInParams
	case slices.Contains(methods, "client_secret_basic"):
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleAutoDetect
}
