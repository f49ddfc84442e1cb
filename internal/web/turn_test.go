package web

import (
	"strings"
	"testing"
)

func TestAPatchLosesItsHeadersAndKeepsLinesThatLookLikeThem(t *testing.T) {
	const hunk = "@@ -1 +1 @@\n--- a comment in SQL\n+++ counter\n"
	patch := "diff --git a/x b/x\nold mode 100644\nnew mode 100755\n--- a/x\n+++ b/x\n" + hunk
	if got, want := withoutFileHeaders(patch), "old mode 100644\nnew mode 100755\n"+hunk; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func outline(nodes []*treeNode) string {
	var parts []string
	for _, node := range nodes {
		if node.File != nil {
			parts = append(parts, node.Name)
		} else {
			parts = append(parts, node.Name+"("+outline(node.Children)+")")
		}
	}
	return strings.Join(parts, " ")
}

func TestATreeJoinsFoldersThatHoldOnlyAnother(t *testing.T) {
	var root treeNode
	for _, name := range []string{"a", "a/b/c/one", "a/b/c/two", "lib/deep/three", "lib/four", "/etc/hosts"} {
		root.add(fileView{Name: name})
	}
	if got, want := outline(root.tidyChildren()), "a a/b/c(one two) lib(deep(three) four) /etc(hosts)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
