package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/chronoguard/chronoguard/internal/install"
	"github.com/chronoguard/chronoguard/internal/mcp/oauth"
	"github.com/chronoguard/chronoguard/internal/text/redact"
)

// checkClients says what each client of this user has guarded, and what not.
func (d Doctor) checkClients(ctx context.Context) (findings []Finding) {
	for _, client := range install.All() {
		hasLogin := func(url string) bool { return oauth.For(d.Home.Logins(), url).Exists() }
		findings = append(findings, checkServers(install.Planner{Client: client, HasLogin: hasLogin})...)
		if client.HookFile() != "" && client.IsPresent() {
			findings = append(findings, checkHook(ctx, client))
			findings = append(findings, d.checkWatch(ctx, client)...)
		}
	}
	if findings == nil {
		findings = append(findings, warning("clients", "none is guarded, since no client's config was found; run `chronoguard install` in your project's folder"))
	}
	return findings
}

func warning(check, detail string) Finding {
	return Finding{Check: check, OK: true, Warning: true, Detail: redact.Text(detail)}
}

func checkServers(planner install.Planner) (findings []Finding) {
	var names []string
	unguarded := planner.Foreign()
	for _, path := range planner.Files() {
		guarded, others, err := planner.Survey(path)
		if err != nil {
			findings = append(findings, warning(planner.Name, fmt.Sprintf("%s cannot be read, so its servers may be unguarded: %v", path, err)))
		}
		unguarded = append(unguarded, others...)
		for _, entry := range guarded {
			names = append(names, entry.Name)
			if _, err := exec.LookPath(entry.Binary); err != nil && !strings.Contains(entry.Binary, "$") {
				fault := fmt.Errorf("%s cannot start, because %s is not there; run `chronoguard install %s` again", entry.Name, entry.Binary, planner.Name)
				findings = append(findings, Of(planner.Name, "", fault))
			}
		}
	}
	if names != nil {
		findings = append(findings, Of(planner.Name, "guarded: "+strings.Join(names, ", "), nil))
	}
	for _, f := range unguarded {
		findings = append(findings, warning(planner.Name, f.Server+" is unguarded: "+f.Why))
	}
	return findings
}
