// Package slack shows held calls in a Slack channel and takes the clicks, over
// Socket Mode, so that no public address is needed.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/chronoguard/chronoguard/internal/config/yamlfile"
	"github.com/chronoguard/chronoguard/internal/sys/files"
)

// A Config is the slack section of the config file.
type Config struct {
	Channel            string
	Approvers          []string
	botToken, appToken string
	apiURL             string
}

// ReadConfig reads the section. resolve makes a path in it absolute.
func ReadConfig(n yamlfile.Node, resolve func(string) string) (*Config, error) {
	c := &Config{apiURL: slack.APIURL}
	fromFile := func(into *string) yamlfile.Reader {
		return yamlfile.Scalar(func(path string) error {
			text, err := files.ReadText(resolve(path))
			*into = strings.TrimSpace(text)
			return err
		})
	}
	err := n.Read(yamlfile.Fields{
		"channel": yamlfile.String(&c.Channel), "approvers": yamlfile.Strings(&c.Approvers), "api-url": yamlfile.String(&c.apiURL),
		"bot-token": yamlfile.String(&c.botToken), "bot-token-file": fromFile(&c.botToken),
		"app-token": yamlfile.String(&c.appToken), "app-token-file": fromFile(&c.appToken),
	})
	c.botToken = cmp.Or(c.botToken, strings.TrimSpace(os.Getenv("SLACK_BOT_TOKEN")))
	c.appToken = cmp.Or(c.appToken, strings.TrimSpace(os.Getenv("SLACK_APP_TOKEN")))
	c.apiURL = strings.TrimSuffix(c.apiURL, "/") + "/"
	c.Approvers = strings.Fields(strings.ToUpper(strings.ReplaceAll(strings.Join(c.Approvers, " "), ",", " ")))
	switch {
	case err != nil:
		return nil, err
	case c.Channel == "":
		return nil, n.Errorf("slack needs channel: its ID, such as C0123456789 (an unquoted # starts a comment)")
	case len(c.Approvers) == 0:
		return nil, n.Errorf("slack needs approvers: the member IDs of those whose clicks count")
	case c.botToken == "" || c.appToken == "":
		return nil, n.Errorf("slack needs bot-token and app-token, or bot-token-file and app-token-file; some clients strip SLACK_BOT_TOKEN and SLACK_APP_TOKEN")
	case strings.HasPrefix(c.botToken, "xapp-") || strings.HasPrefix(c.appToken, "xoxb-"):
		return nil, n.Errorf("the Slack tokens are swapped: bot-token starts with xoxb- and app-token with xapp-")
	}
	return c, nil
}

func (c *Config) api(transport http.RoundTripper) *slack.Client {
	return slack.New(c.botToken, slack.OptionAppLevelToken(c.appToken), slack.OptionAPIURL(c.apiURL),
		slack.OptionHTTPClient(&http.Client{Transport: transport, Timeout: maxBackoff + 15*time.Second}))
}

// Check tries both tokens and the channel. Its message is shown to one approver only.
func (c *Config) Check(ctx context.Context) error {
	api := c.api(nil)
	if _, err := api.AuthTestContext(ctx); err != nil {
		return explain(err, botToken)
	}
	if _, _, err := api.StartSocketModeContext(ctx); err != nil {
		return explain(err, appToken)
	}
	_, err := api.PostEphemeralContext(ctx, c.Channel, c.Approvers[0], slack.MsgOptionText("chronoguard can post here.", false))
	return explain(err, botToken)
}

const (
	botToken = "slack.bot-token (xoxb-…, under OAuth & Permissions)"
	appToken = "slack.app-token (xapp-…, under Basic Information, with the scope connections:write)"
)

// explain adds the fix to an error of a call made with the given token.
func explain(err error, token string) error {
	if err == nil {
		return nil
	}
	fix := "calls stay held, and the other channels still work"
	switch err.Error() {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		fix = "check " + token
	case "channel_not_found":
		fix = "set slack.channel to the channel's ID, from the end of its details, and /invite the app to it"
	case "not_in_channel":
		fix = "type /invite @chronoguard in the channel"
	case "user_not_in_channel":
		fix = "add the approvers to the channel, and list them by member ID"
	case "is_archived":
		fix = "the channel is archived; choose another for slack.channel"
	case "missing_scope":
		var response slack.SlackErrorResponse
		errors.As(err, &response)
		fix = fmt.Sprintf("add the scope %s to %s and reinstall the app", cmp.Or(response.Needed, "chat:write or connections:write"), token)
	case "invalid_blocks", "msg_blocks_too_long":
		fix = "it did not take the card; decide this one with `chronoguard approve`"
	}
	return fmt.Errorf("from Slack: %w; %s", err, fix)
}
