package main

import (
	"runtime/debug"
	"sync"
	"time"
)

const (
	tightPercent = 50
	roomyPercent = 400
	quietAfter   = 2 * time.Second
)

// A heapPacer paces the garbage collector of the whole process. A person runs many guards,
// and each keeps little between calls, so as a rule the heap stays tight. Work on
// files and long results would then spend a third of its time collecting.
type heapPacer struct {
	mu      sync.Mutex // guards the fields below
	isRoomy bool
	quiet   *time.Timer
}

// tightenHeap makes the heap tight, and returns the pacer that can loosen it.
func tightenHeap() *heapPacer {
	debug.SetGCPercent(tightPercent)
	return &heapPacer{}
}

// MakeRoom loosens the heap until it has not been called for a while.
func (p *heapPacer) MakeRoom() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isRoomy {
		p.quiet.Reset(quietAfter)
		return
	}
	debug.SetGCPercent(roomyPercent)
	p.isRoomy = true
	p.quiet = time.AfterFunc(quietAfter, p.giveBack)
}

func (p *heapPacer) giveBack() {
	p.mu.Lock()
	p.isRoomy = false
	debug.SetGCPercent(tightPercent)
	p.mu.Unlock()
	debug.FreeOSMemory()
}
