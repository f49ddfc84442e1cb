package shell

import (
	"strings"
	"sync"

	"github.com/chronoguard/chronoguard/internal/lang/options"
	"github.com/chronoguard/chronoguard/internal/lang/words"
)

// These take their words as text or as an expression.
var takesAnyWords = words.NewSet("echo true false : test [ expr exit")

// harmless has the tables of programs of which no option and no operand can
// write, in GNU's version or in BSD's. So their arguments may be computed.
var harmless = map[string]string{
	"ls dir": `-1aAbBcCdDeFfgGhHikLlmNnoOpPqQrRsStuUvWxXZ@ -ITw= --all --almost-all --author --block-size= --classify? --color? --dereference
		--directory --escape --file-type --format= --full-time --group-directories-first --hide= --human-readable --hyperlink? --ignore=
		--ignore-backups --indicator-style= --inode --literal --no-group --numeric-uid-gid --quote-name --quoting-style= --recursive
		--reverse --si --size --sort= --time= --time-style= --width= --context --zero`,
	"cat":       `-AbeElnsTtuv --number --number-nonblank --show-all --show-ends --show-nonprinting --show-tabs --squeeze-blank`,
	"head tail": `-# -fFqrvz -bcns= --bytes= --lines= --follow? --pid= --quiet --silent --retry --sleep-interval= --verbose --zero-terminated`,
	"wc":        `-clLmw --bytes --chars --lines --words --max-line-length --files0-from= --total=`,
	"grep egrep fgrep zgrep": `-# -abcEFGhHiIlLnoPqrRsTuUvwxyzZ -ABCdDefm= --after-context= --before-context= --context? --binary-files= --byte-offset
		--color? --colour? --count --devices= --directories= --exclude= --exclude-dir= --exclude-from= --include= --include-dir= --file= --regexp=
		--extended-regexp --basic-regexp --fixed-strings --perl-regexp --files-with-matches --files-without-match --group-separator=
		--no-group-separator --ignore-case --no-ignore-case --initial-tab --invert-match --label= --line-buffered --line-number --line-regexp
		--max-count= --no-filename --with-filename --no-messages --null --null-data --only-matching --quiet --silent --recursive
		--dereference-recursive --text --binary --word-regexp`,
	"zcat bzcat xzcat":                       `-cdfklqv --force --stdout --quiet --list`,
	"cut":                                    `-nswz -bcdf= --bytes= --characters= --delimiter= --fields= --complement --only-delimited --output-delimiter= --zero-terminated`,
	"tr":                                     `-cCdstu --complement --delete --squeeze-repeats --truncate-set1`,
	"nl":                                     `-p -bdfhilnsvw= --body-numbering= --number-format= --number-separator= --number-width= --starting-line-number=`,
	"tac":                                    `-br -s= --before --regex --separator=`,
	"rev tty whoami lsmod pwd sw_vers sleep": `-LPs`,
	"paste":                                  `-sz -d= --delimiters= --serial`,
	"join":                                   `-iz -12aejotv= --header --ignore-case --check-order --nocheck-order`,
	"comm":                                   `-123iz --check-order --nocheck-order --output-delimiter= --total`,
	"column":                                 `-eJLntx -cHNoRsW= --table --json --separator= --output-separator= --table-columns=`,
	"fold fmt expand":                        `-# -bcistu -gpw= --width= --spaces --bytes --tabs=`,
	"diff": `-# -abBcdeEiNnpqrstTuwyZ -CDFILSUWxX= --brief --color? --context? --unified? --exclude= --exclude-from= --expand-tabs --ignore-all-space
		--ignore-blank-lines --ignore-case --ignore-matching-lines= --ignore-space-change --ignore-trailing-space --label= --left-column --minimal
		--new-file --no-dereference --normal --recursive --report-identical-files --show-c-function --side-by-side --strip-trailing-cr
		--suppress-common-lines --text --width= --changed-group-format= --unchanged-group-format= --old-line-format= --new-line-format=
		--unchanged-line-format=`,
	"cmp":  `-bls -in= --bytes= --ignore-initial= --print-bytes --quiet --silent --verbose`,
	"stat": `-FLlnqrstx -cf= --dereference --file-system --format= --printf= --terse`,
	"du": `-0aAbcDghHklLmPsSx -BdItX= --all --apparent-size --block-size= --bytes --dereference --exclude= --exclude-from= --human-readable --inodes
		--max-depth= --one-file-system --separate-dirs --si --summarize --threshold= --time? --total`,
	"df":                 `-aghHiklmPT -Btx= --all --block-size= --exclude-type= --human-readable --inodes --local --output? --portability --print-type --si --total --type=`,
	"cd pushd popd":      `-# -eLnP`,
	"which whereis type": `-abfmpPstu --all`,
	"id groups":          `-gGnruzZ --group --groups --name --user`,
	"uname":              `-aimnoprsv --all --kernel-name --kernel-release --kernel-version --machine --nodename --operating-system --processor`,
	"uptime":             `-ps --pretty --since`,
	"ps":                 `-aAcdefFHjlLmMNrTvwxyZ -CgGoOpqstuU= --forest --format= --no-header --no-headers --headers --pid= --ppid= --sort= --user= --cols= --width=`,
	"pgrep":              `-acfilnovwx -dgGPstuUF= --count --exact --full --ignore-case --list-full --list-name --newest --oldest --parent=`,
	"pstree":             `-aAcghlnpstTuU`,
	"free":               `-bghklmtw -cs= --bytes --giga --human --mega --si --total --wide`,
	"vmstat iostat":      `-acdfhkmnNstwxyz -pS=`,
	"lsof":               `-# -abKlnNPRtUVw -cdgpu= -iFs?`,
	"lsblk":              `-abdfiJlmnpPrSt -eIox= --all --bytes --fs --json --list --noheadings --output= --paths`,
	"lscpu lsusb lspci":  `-abeJknptvx -ds= --json --extended? --tree --verbose`,
	"nproc":              `--all --ignore=`,
	"printenv":           `-0 --null`,
	"basename dirname":   `-az -s= --multiple --suffix= --zero`,
	"realpath readlink":  `-efLmnPqsvz --canonicalize --canonicalize-existing --canonicalize-missing --no-symlinks --relative-base= --relative-to=`,
	"md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum shasum cksum md5": `-bcqrtwz -a= --algorithm= --binary --check --ignore-missing --quiet --status --strict --tag --text`,
	"od":      `-abcdfhilosvx -AjNSt= -w? --address-radix= --format= --read-bytes= --skip-bytes= --width?`,
	"hexdump": `-bcCdovx -efns= --canonical --length= --skip=`,
	"strings": `-# -adfo -ent= --all --bytes= --radix=`,
	"jq": `-aCcejMnrRsS -fL= --arg== --argjson== --slurpfile== --rawfile== --args --jsonargs --ascii-output --color-output --compact-output --exit-status
		--from-file= --indent= --join-output --monochrome-output --null-input --raw-input --raw-output --raw-output0 --seq --slurp --sort-keys --stream --tab --unbuffered`,
	"seq":         `-# -w -fs= --equal-width --format= --separator=`,
	"cal":         `-13hjmMswy -ABn=`,
	"locale":      `-ackmv`,
	"getent":      `-i -s=`,
	"netstat":     `-46aceFgilMnNoprstuvwWx -f= --all --interfaces --listening --numeric --program --route --statistics --tcp --udp`,
	"dig":         `-46mru -bcfpqtx=`,
	"nslookup":    `-tqd?`,
	"host":        `-46aCdlrTv -cNRtW=`,
	"ping":        `-46aDnOqv -ciIstwW=`,
	"traceroute":  `-46InTU -fmpqw=`,
	"w who last":  `-# -abdFhHiqrsuwx -n=`,
	"ldd":         `-druv`,
	"readelf":     `-aAdeghIlnrsStuVW -px= -w? --all --dynamic --dyn-syms --file-header --headers --notes --program-headers --relocs --sections --symbols --syms --wide`,
	"top":         `-1bcHiS -dlnopsuUw=`,
	"findmnt":     `-AbDJlnrRt -oST= --json --list --noheadings --output= --target= --types=`,
	"zipinfo":     `-12hlmstTvz`,
	"lsb_release": `-acdirsv --all --codename --description --id --release --short`,
}

// readOnly has the tables of programs that read unless an option says
// otherwise. Those options are left out, which is what makes them writes.
var readOnly = map[string]string{
	"sort": `-bcCdfghiMmnrRsuVz -kSt= --buffer-size= --check? --dictionary-order --field-separator= --general-numeric-sort --human-numeric-sort
		--ignore-case --ignore-leading-blanks --key= --merge --month-sort --numeric-sort --parallel= --random-sort --reverse --sort= --stable
		--unique --version-sort --zero-terminated`,
	"tree":   `-aAcCdDfFghiJlnNpqQrsStuUvxX -ILP= --charset= --dirsfirst --du --filelimit= --gitignore --inodes --matchdirs --noreport --prune --si --sort=`,
	"base64": `-dDi -w= --decode --ignore-garbage --wrap=`,
	"rg": `-0.abcFhHiIlLnNopPqsSuUvVwxz -ABCdeEfgjmMrtT= --after-context= --before-context= --context= --binary --case-sensitive --color= --colors= --column
		--count --count-matches --encoding= --engine= --file= --files --files-with-matches --files-without-match --fixed-strings --follow --glob= --iglob=
		--heading --no-heading --hidden --ignore-case --ignore-file= --invert-match --json --line-number --no-line-number --line-regexp --max-columns=
		--max-columns-preview --max-count= --max-depth= --max-filesize= --multiline --multiline-dotall --no-config --no-filename --with-filename
		--no-ignore --no-ignore-vcs --no-ignore-parent --no-messages --null --only-matching --passthru --pcre2 --pretty --quiet --regexp= --replace=
		--search-zip --smart-case --sort= --sortr= --stats --text --threads= --trim --type= --type-add= --type-list --type-not= --unrestricted --vimgrep --word-regexp`,
	"ag": `-acfFiLlnoQrsStuUvwz -ABCgGm= --column --count --depth= --hidden --ignore= --ignore-case --ignore-dir= --literal --nocolor --nogroup --noheading --go --js --python`,
	"fd fdfind": `-01aFgHiIlLpsu -cdeEjSt= --absolute-path --changed-before= --changed-within= --color= --exclude= --extension= --follow --full-path --glob --hidden
		--ignore-case --max-depth= --max-results= --min-depth= --no-ignore --print0 --size= --type=`,
	"yq":      `-CcejMnNPrSy -Iop= --arg== --colors --exit-status --indent= --input-format= --no-colors --no-doc --null-input --output-format= --prettyPrint --raw-output --unwrapScalar?`,
	"file":    `-0bhiIkLNnrsz -efF= --brief --dereference --extension --keep-going --mime --mime-encoding --mime-type --special-files --uncompress`,
	"ss":      `-046aeHilmnoOprstuwxZ -Af= --all --listening --numeric --processes --summary --tcp --udp --no-header`,
	"dmesg":   `-deHkLPrtTuwWx -fl= --color? --ctime --decode --follow --human --kernel --level= --nopager --reltime --since= --until= --time-format=`,
	"history": ``,
	"journalctl": `-aefklmqrx -bn? -# -DgopStuU= --all --boot? --catalog --disk-usage --dmesg --follow --grep= --identifier= --lines? --list-boots --no-hostname
		--no-pager --output= --pager-end --priority= --quiet --reverse --since= --system --unit= --until= --user --user-unit= --utc`,
	"nm":      `-aABCDglnoprSuU --defined-only --demangle? --dynamic --extern-only --numeric-sort --print-size --size-sort --undefined-only`,
	"objdump": `-aCdDfghlprRsStTwx -jMm= --all-headers --demangle? --disassemble? --headers --no-show-raw-insn --section= --source --start-address= --stop-address= --syms`,
}

var readerTables = sync.OnceValue(func() map[string]*options.Table {
	tables := map[string]*options.Table{}
	for style, programs := range map[options.Style]map[string]string{options.AnyValue: harmless, 0: readOnly} {
		for names, list := range programs {
			table := options.New(style, list)
			for name := range strings.FieldsSeq(names) {
				tables[name] = table
			}
		}
	}
	return tables
})

var harmlessNames = sync.OnceValue(func() words.Set {
	var all []string
	for names := range harmless {
		all = append(all, names)
	}
	return words.NewSet(strings.Join(all, " "))
})

// neverWrites reports whether a program reads, whatever its arguments turn out to be.
func neverWrites(name string) bool { return takesAnyWords[name] || harmlessNames()[name] }
