//go:build unix

package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// The job: a worker makes 20 calls while a lead sends it 6 messages. A pause stands in for the model.
const (
	workCalls = 20
	messages  = 6
	turnTime  = 200 * time.Millisecond
	toolTime  = 100 * time.Millisecond
)

// A worker counts what its model would have been given.
type worker struct {
	work, mail   *client
	turns, bytes int
	sent         chan time.Time
	delays       []time.Duration
}

var note = regexp.MustCompile(`note \d+`)

// turn is one request to the model, with text that is new to its context.
func (w *worker) turn(text string) {
	for range note.FindAllString(text, -1) {
		w.delays = append(w.delays, time.Since(<-w.sent))
	}
	w.turns, w.bytes = w.turns+1, w.bytes+len(text)
	time.Sleep(turnTime)
}

func texts(reply []byte) (all string) {
	for _, text := range gjson.GetBytes(reply, "result.content.#.text").Array() {
		all += text.Str
	}
	return all
}

func (w *worker) use(c *client, tool string) { w.turn(tool + "{}" + texts(c.call(tool, "{}"))) }

func agents() {
	fmt.Println("| way | model turns | bytes added to context | mean delay, ms | job, s |\n| --- | ---: | ---: | ---: | ---: |")
	// In the first two ways the mailbox belongs to a second guard, so that work results carry nothing.
	runJob("a polling tool after each step", func(w *worker) {
		w.use(w.work, "get_slowly")
		w.use(w.mail, "get_small")
	})
	runJob("a new turn for each message", func(w *worker) {
		w.use(w.work, "get_slowly")
		for _, line := range regexp.MustCompile(`(?m)^- from .*$`).FindAllString(texts(w.mail.call("get_small", "{}")), -1) {
			w.turn(line) // the runtime looked, which is no turn
		}
	})
	runJob("drift guard", func(w *worker) { w.use(w.mail, "get_slowly") })
}

func runJob(way string, step func(*worker)) {
	home := newHome()
	lead := overStdio(guarded(home, "--agent", "lead", "--agent-tools", "--", self, "server"))
	w := &worker{sent: make(chan time.Time, messages),
		work: overStdio(guarded(home, "--", self, "server")), mail: overStdio(guarded(home, "--agent", "worker", "--", self, "server"))}
	go func() {
		defer lead.close()
		r := rand.New(rand.NewPCG(1, 0))
		for n := range messages {
			time.Sleep(time.Duration(300+r.IntN(600)) * time.Millisecond)
			w.sent <- time.Now()
			lead.call("chronoguard_send", `{"to":"worker","text":"note `+strconv.Itoa(n)+`: the schema of the orders table has changed"}`)
		}
	}()
	took := timed(func() {
		for range workCalls {
			step(w)
		}
	})
	w.work.close()
	w.mail.close()
	if len(w.delays) != messages {
		log.Panicf("%s: %d of %d messages arrived", way, len(w.delays), messages)
	}
	var total time.Duration
	for _, delay := range w.delays {
		total += delay
	}
	fmt.Printf("| %s | %d | %d | %d | %.1f |\n", way, w.turns, w.bytes, total.Milliseconds()/messages, took.Seconds())
}
