package profiles

import "testing"

// What the profiles do is tested against the real servers, in e2e.
func TestMatchByNameAndTools(t *testing.T) {
	all := func(string) bool { return true }
	for server, want := range map[string]string{
		"secure-filesystem-server": "filesystem", "memory-server": "memory", "redis": "redis",
		"MongoDB MCP Server": "mongodb", "kubernetes-mcp-server": "kubernetes", "kubernetes": "kubectl",
	} {
		if got := matching(server, all); got == nil || got.Name != want {
			t.Errorf("%s: got %v", server, got)
		}
	}
	if matching("redis", func(tool string) bool { return tool != "list" }) != nil || matching("other", all) != nil {
		t.Error("a profile matched a server that it was not written for")
	}
}
