//go:build !linux

package standin

import "github.com/chronoguard/chronoguard/internal/sys/watch"

func (*command) newJudge(string, func([]string) bool) (watch.Judge, error) {
	return nil, watch.CanStart()
}
