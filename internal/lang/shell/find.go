package shell

import (
	"strings"

	"github.com/chronoguard/chronoguard/internal/lang/effect"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// The arguments of find are an expression. These are its parts that only read.
var (
	findSwitches = words.NewSet(`-H -L -P -E -x -s -O1 -O2 -O3 ( ) ! , -a -and -o -or -not -true -false -depth -d -daystart -follow -mount -xdev -noleaf
		-empty -executable -readable -writable -nouser -nogroup -print -print0 -ls -prune -quit -warn -nowarn -ignore_readdir_race --help --version`)
	findTests = words.NewSet(`-name -iname -path -ipath -wholename -iwholename -regex -iregex -regextype -lname -ilname -type -xtype -fstype
		-maxdepth -mindepth -size -perm -user -group -uid -gid -links -inum -samefile -used -printf
		-amin -atime -cmin -ctime -mmin -mtime -Bmin -Btime -newer -anewer -cnewer -newermt -newerat -newerct -newerBt -newermm`)
	findRunners = words.NewSet("-exec -execdir -ok -okdir")
)

func (r reader) find(c call) (worst effect.Effect) {
	for i := 0; i < len(c.args); i++ {
		switch word := c.args[i]; {
		case word == "-delete":
			return effect.Destroy("find -delete")
		case findTests[word]:
			i++
		case findRunners[word]:
			inner := execWords(c.args[i+1:])
			worst = worst.Worse(r.command(inner))
			i += len(inner) + 1
		case strings.HasPrefix(word, "-") && !findSwitches[word]:
			worst = worst.Worse(effect.Change("find with " + shown(word) + ", which is not known to only read"))
		}
	}
	return worst
}

// execWords returns the command at the start of args. In it {} becomes a pattern
// of paths, since it may stand for several files but never for an option.
func execWords(args []string) (inner []string) {
	for i, word := range args {
		if word == ";" || word == "+" && i > 0 && args[i-1] == "{}" {
			break
		}
		inner = append(inner, strings.ReplaceAll(word, "{}", "./*"))
	}
	return inner
}
