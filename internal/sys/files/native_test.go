package files

import "testing"

func TestPathsAsShellsAndEditorsSpellThemOnWindows(t *testing.T) {
	for path, want := range map[string]string{
		`/c/Users/me`: "C:/Users/me", `/c:/repo`: "C:/repo", `/d`: "D:/", `C:\a\b`: "C:/a/b", `a\b`: "a/b", `c/b`: "c/b", `\\host\share`: "//host/share",
		`/tmp/x`: "", `\Users\me`: "", `C:name`: "", `C:`: "", `/`: "",
	} {
		if got, isKnown := onWindows(path); isKnown != (want != "") || isKnown && got != want {
			t.Errorf("%s gives %q, %v", path, got, isKnown)
		}
	}
}
