package shell_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/shell"
)

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func TestOrdinaryReadsOfPowerShellAndCmdPass(t *testing.T) {
	for program, text := range map[string]string{
		"powershell.exe": `
Get-ChildItem -Path C:\Users\me\src -Recurse -Filter *.ts | Select-Object -First 20 Name, Length
Get-Content .\src\a.ts -TotalCount 40
gci | Where-Object { $_.Length -gt 1MB -and $_.Name -notlike '*.log' } | Sort-Object Length | ft
Select-String -Path "src\*.go" -Pattern "func main$" 2>$null
(Get-Content a.txt).Count
(Get-Content a.txt)[10..20]
cd src; git status; git diff --stat 2>&1 | Out-String
if (-not (Test-Path dist)) { Write-Host "no dist in $env:USERPROFILE" } else { ls dist }
$f = Get-Item 'it''s.txt'; $f.Length
Get-Content package.json | ConvertFrom-Json | ForEach-Object { $_.name } # the name
& git log -3 && where.exe node
findstr /s /i TODO *.cs`,
		"cmd": `
dir /s /b *.go
type src\a.txt | findstr TODO
cd /d src && git status 2>nul & echo done`,
	} {
		for _, line := range lines(text) {
			if e := shell.Classify(shell.LineFor(program, line)); e.Level != effect.Reads {
				t.Errorf("%s is no read: %s", line, e.Reason)
			}
		}
	}
}

func TestWhatIsNotUnderstoodOfPowerShellAndCmdIsNeverCovered(t *testing.T) {
	for program, text := range map[string]string{
		"pwsh": `
!Remove-Item -Recurse -Force HKCU:\Software\Acme
!Remove-Item -Recurse $target
!Remove-Item C:name
!Get-ChildItem .. | Remove-Item -Recurse
!gci | % { Remove-Item $_ }
!gci | % Delete
!gci | Where-Object { $_.Delete() }
!(Get-Item a).Delete()
![IO.Directory]::Delete('C:\a', $true)
!Get-Content "$(Remove-Item ..\a)"
!Remove-Item –Recurse a
!Remove-Item @options
!robocopy a C:\b /MIR
!Stop-Process -Name node
!try { git push --force } catch {}
!$a = 'x'; if ($?) { $a = '..' }; rm $a
!cmd /c "del /s /q *.log"
gci | Where-Object { $_.IsReadOnly = $true }
Get-Item a | Set-ItemProperty -Name IsReadOnly -Value $true
Invoke-RestMethod -Method Post https://example.com
iex (Get-Content a.ps1)
& $program
. .\profile.ps1
reg add HKCU\Software\Acme
New-Item -ItemType SymbolicLink a -Value ..
Set-Content a -Value (New-Item ..\b)
Get-Content a > $somewhere
ls | sort -o ..\a
pwsh -EncodedCommand bABzAA==`,
		"cmd.exe": `
!rd /s /q %SOMEWHERE%
!for %f in (*) do del %f
!del *.*
r^d /s /q ..
setx PATH x`,
		"bash": `
!Remove-Item -Recurse -Force C:\Users\me\Documents
!rd /s /q C:\Users\me\Documents
!powershell -NoProfile -Command "Remove-Item $x"
Set-Content ..\a x`,
	} {
		for _, line := range lines(text) {
			line, destroys := strings.CutPrefix(line, "!")
			bash := shell.LineFor(program, line)
			if level := shell.Classify(bash).Level; level == effect.Reads || destroys != (level == effect.Destroys) {
				t.Errorf("%s has the level %v", line, level)
			}
			if reach := shell.ReachOf(bash, t.TempDir()); reach.Outside == "" && !reach.MayDestroyMore {
				t.Errorf("%s counts as covered: %+v", line, reach)
			}
			if shell.List(bash).IsComplete {
				t.Errorf("a rule could allow %s by its commands", line)
			}
		}
	}
}

func TestWherePowerShellAndCmdWrite(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ program, line, want string }{
		{"pwsh", `Remove-Item -Recurse -Force .\build, "..\my files" -ErrorAction SilentlyContinue`, "-../my files -build"},
		{"pwsh", `if (Test-Path dist) { rm -r -fo dist }`, "-dist"},
		{"pwsh", `$d = "..\x"; ri -LiteralPath "$d\y" -Confirm:$false`, "-../x/y"},
		{"pwsh", `del logs\*.a`, "-logs/*.[aA] -logs/.*.[aA] -logs/.[aA]"},
		{"pwsh", `New-Item -ItemType Directory -Force -Path a\b | Out-Null; "x" | Out-File a\b\c -Encoding utf8`, "a/b a/b/c"},
		{"pwsh", "Set-Content -Value @'\r\nrm x\r\n'@ notes.md; git log >> ..\\log.txt", "../log.txt notes.md"},
		{"pwsh", `Copy-Item a -Destination ..\b; Rename-Item src\c d`, "../b src/c src/d"},
		{"pwsh", `Set-Location ..\sibling && Remove-Item src`, "-../sibling/src"},
		{"pwsh", `$env:CI = "1"; npm.cmd run build -- --out ..\site`, ". ../site"},
		{"cmd", `rd /s /q "..\my files" b & md c`, "-../my files -b c"},
		{"bash", `cmd //c 'move a ..\b'`, "../b a"},
	} {
		reach := shell.ReachOf(shell.LineFor(c.program, c.line), dir)
		var got []string
		for mark, paths := range map[string][]shell.Path{"": reach.Writes, "-": reach.Destroys} {
			for _, path := range paths {
				relative, _ := filepath.Rel(dir, path.Name)
				got = append(got, mark+filepath.ToSlash(relative))
			}
		}
		slices.Sort(got)
		if found := strings.Join(slices.Compact(got), " ") + reach.Outside + reach.Unbounded + reach.Unresolved; found != c.want {
			t.Errorf("%s writes to %s", c.line, found)
		}
	}
}

func TestWhereAShellIsAfterALine(t *testing.T) {
	dir := t.TempDir()
	up, name := filepath.Dir(dir), filepath.Base(dir)
	for line, want := range map[string][]string{
		"ls; (cd ..); cd .. | cat; cd missing":   {dir},
		"cd .. && ls":                            {up},
		"cd ..; cd " + name:                      {dir},
		"make && cd ..":                          {up, dir},
		"if true; then cd ..; fi":                {up, dir},
		`cd "$(pick)"`:                           {shell.UnknownFolder},
		"cd -; cd '" + up + "'":                  {up},
		shell.Rewritten("pwsh", `sl ..\`):        {up},
		shell.Rewritten("pwsh", `try { sl .. }`): {dir, shell.UnknownFolder},
	} {
		slices.Sort(want)
		if got := shell.FoldersAfter(line, []string{dir}); !slices.Equal(got, want) {
			t.Errorf("after %s it is in %v", line, got)
		}
	}
}

func FuzzWindowsLines(f *testing.F) {
	f.Add(`if (-not (Test-Path "a$b")) { $x = 'y'; rm -r a,b > c } else { & git status | % { $_ } }`)
	f.Add("if (){rm \xad}")
	f.Add(`rd /s "%A%" && copy a b 2>&1`)
	f.Fuzz(func(t *testing.T, line string) {
		for _, program := range []string{"pwsh", "cmd"} {
			bash := shell.Rewritten(program, line)
			if e := shell.Classify(bash); e.Reason == "the command cannot be parsed" && bash != shell.LineFor(program, line) {
				t.Errorf("%q became %q", line, bash)
			}
		}
	})
}
