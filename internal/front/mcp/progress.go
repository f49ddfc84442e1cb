package mcp

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/chronoguard/chronoguard/internal/jsonrpc"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// progressStep keeps our progress near zero, so that the server's own can follow it.
const progressStep = 1e-6

// progress keeps each token's values rising, as MCP requires, although both we and the server send them.
type progress struct {
	mu   sync.Mutex         // guards last
	last map[string]float64 // by the Key of a token, the last value that we sent
}

// next returns our next notification for a token.
func (p *progress) next(token, text string) jsonrpc.Message {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last == nil {
		p.last = map[string]float64{}
	}
	p.last[jsonrpc.Key(token)] += progressStep
	params := fmt.Sprintf(`{"progressToken":%s,"progress":%.6f,"message":%s}`, token, p.last[jsonrpc.Key(token)], rawjson.Quote(text))
	return jsonrpc.Request("", "notifications/progress", params)
}

// lift raises the server's progress above what we sent while its call was held.
func (p *progress) lift(m jsonrpc.Message) jsonrpc.Message {
	key := jsonrpc.Key(m.Param("progressToken").Raw)
	p.mu.Lock()
	defer p.mu.Unlock()
	last, wasHeld := p.last[key]
	if !wasHeld || m.Param("progress").Float() > last {
		return m
	}
	p.last[key] = last + progressStep
	return m.With("params.progress", strconv.FormatFloat(last+progressStep, 'f', 6, 64))
}

func (p *progress) forget(token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.last, jsonrpc.Key(token))
}
