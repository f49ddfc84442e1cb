package install

import (
	"errors"
	"slices"

	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// WhereSecretsGo tells a person how to keep a password out of the flags.
const WhereSecretsGo = "leave it out of the flags, and put it in ~/.pgpass or the client's environment; for a project's database, .env does too"

// protect takes the flags that the change writes into its file. A secret among them must reach neither other users nor git.
func (c *Change) protect(flags []string) error {
	hasSecret := slices.ContainsFunc(flags, func(flag string) bool { return redact.Text(flag) != flag })
	if !hasSecret {
		return nil
	}
	if c.IsShared {
		return errors.New("git shares it, and the flags have a password; " + WhereSecretsGo)
	}
	c.HasSecret = true
	return nil
}
