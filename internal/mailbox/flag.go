package mailbox

import (
	"os"
	"path/filepath"

	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/sys/files"
	"github.com/chronoguard/chronoguard/internal/sys/ident"
)

// A flag is a file that is there while an agent may have messages. It spares a
// hook the store on each read. If it is missing by mishap, a message waits for the next write.

func flagPath(h *home.Home, agent string) string {
	return filepath.Join(h.Dir, "mail-"+ident.Digest(agent)[:12])
}

func raiseFlag(h *home.Home, agent string) { files.CreatePrivate(flagPath(h, agent)) }

func lowerFlag(h *home.Home, agent string) { _ = os.Remove(flagPath(h, agent)) }

// MayHaveMail reports whether a message could be waiting, without a look at the store.
func MayHaveMail(h *home.Home, agent string) bool {
	_, err := os.Stat(flagPath(h, agent))
	return err == nil || h.Store.Shared()
}
