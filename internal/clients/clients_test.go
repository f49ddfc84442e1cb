package clients

import "testing"

func TestNoToolHasTwoRoles(t *testing.T) {
	roles := map[string]string{}
	for role, list := range map[string]func(Tools) string{
		"shell":  func(tools Tools) string { return tools.Shells },
		"editor": func(tools Tools) string { return tools.Editors },
		"reader": func(tools Tools) string { return tools.Readers },
	} {
		for _, name := range ToolWords(list) {
			if other := roles[name]; other != "" && other != role {
				t.Errorf("%s is one client's %s and another's %s", name, role, other)
			}
			roles[name] = role
		}
	}
}
