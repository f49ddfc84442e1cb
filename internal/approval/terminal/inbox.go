package terminal

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/viewport"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/home"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// A key meant for one card must not decide the one that has just replaced it.
const settleTime = 350 * time.Millisecond

// An Inbox shows requests as they come, and takes decisions.
type Inbox struct {
	Home *home.Home
	Via  store.Channel
	// Only, if set, is the one request to show; the inbox ends with it.
	Only string
}

// Run returns what was last done, for the scrollback.
func (in Inbox) Run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if in.Only == "" { // so that --on-no-tty knows that somebody is here
		leave, err := approval.Attend(ctx, in.Home, store.Terminal)
		if err != nil {
			return "", err
		}
		defer leave()
	}
	m := &model{Inbox: in, ctx: ctx, changed: in.Home.Store.Watch(ctx, store.Requests), pane: viewport.New(80, 20), width: 80, height: 24}
	_, err := tea.NewProgram(m, tea.WithAltScreen(), tea.WithContext(ctx)).Run()
	if ctx.Err() != nil {
		err = nil
	}
	return m.last.Text, err
}

type model struct {
	Inbox
	ctx     context.Context
	changed <-chan struct{}

	pending []store.Request
	grants  []store.Grant
	shown   *store.Request
	card    approval.Card
	since   time.Time // keys count from then
	full    bool
	cut     bool // the brief card leaves something out
	denying bool // the question is for a reason
	ask     *question
	last    approval.Line

	pane          viewport.Model
	width, height int
}

type refresh struct{}

func (m *model) Init() tea.Cmd { return func() tea.Msg { return refresh{} } }

// wait also looks now and then while a card is up: expiry and a guard's death send no signal.
func (m *model) wait() tea.Cmd {
	interval := time.Minute
	if m.shown != nil || len(m.grants) > 0 {
		interval = time.Second
	}
	return func() tea.Msg {
		select {
		case <-m.changed:
		case <-time.After(interval):
		case <-m.ctx.Done():
		}
		return refresh{}
	}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case refresh:
		return m, tea.Batch(m.load(), m.wait())
	case tea.WindowSizeMsg:
		if msg.Width > 0 {
			m.width, m.height = msg.Width, msg.Height
		}
		m.layOut()
		return m, nil
	case tea.KeyMsg:
		if cmd, taken := m.key(msg); taken {
			return m, cmd
		}
	}
	if m.ask == nil {
		return m, nil
	}
	answered, cmd := m.ask.update(msg)
	if answered {
		return m, m.decide(store.Vote{Approve: m.ask.yes, Reason: m.ask.text})
	}
	return m, cmd
}

func (m *model) key(key tea.KeyMsg) (_ tea.Cmd, taken bool) {
	switch name := key.String(); {
	case name == "ctrl+c", name == "q" && !m.denying:
		return tea.Quit, true
	case name == "esc" && m.denying:
		return m.show(m.shown), true
	case m.denying:
		return nil, false
	case name == "x" && len(m.grants) > 0:
		for _, g := range m.grants {
			m.report(approval.Revoke(m.ctx, m.Home, g.ID), approval.Plain, "Revoked "+plain.Count(len(m.grants), "grant"))
		}
		return m.load(), true
	case m.shown == nil || time.Now().Before(m.since):
	case name == "a" && m.card.GrantKey != "":
		_, err := approval.Grant(m.ctx, m.Home, *m.shown, m.Via)
		m.report(err, approval.Good, "✓ Approved, and allowed for 15 minutes: "+m.card.Title())
		return m.next(), true
	case name == "A" && m.card.Always.Key != "":
		g, err := approval.AllowAlways(m.ctx, m.Home, *m.shown, m.Via)
		m.report(err, approval.Good, "✓ Approved. "+approval.Terms(g))
		return m.next(), true
	case name == "r":
		m.denying, m.ask = true, freeText("Deny, and tell the agent why")
		return m.ask.form.Init(), true
	case name == "v":
		m.full = !m.full
		m.layOut()
	case name == "tab" || name == "shift+tab":
		at := slices.IndexFunc(m.pending, func(r store.Request) bool { return r.ID == m.shown.ID })
		return m.show(&m.pending[(at+1)%len(m.pending)]), true
	case slices.Contains([]string{"up", "down", "pgup", "pgdown", "j", "k"}, name):
		m.pane, _ = m.pane.Update(key)
	default:
		return nil, false
	}
	return nil, true
}

func (m *model) report(err error, tone approval.Tone, text string) {
	if m.last = (approval.Line{Text: text, Tone: tone}); err != nil {
		m.last = approval.Line{Text: plain.Line(err.Error()), Tone: approval.Danger}
	}
}

func (m *model) decide(vote store.Vote) tea.Cmd {
	vote.Person, vote.Via = approval.LocalPerson(), m.Via
	r, err := approval.Decide(m.ctx, m.Home, m.shown.ID, vote)
	if vote.Approve {
		m.report(err, approval.Good, strings.TrimSpace("✓ Approved "+m.card.Title()+" "+approval.Quorum(r)))
	} else {
		m.report(err, approval.Danger, "✗ Denied "+m.card.Title())
	}
	return m.next()
}

func (m *model) next() tea.Cmd {
	m.shown, m.since = nil, time.Now().Add(settleTime)
	return m.load()
}

func (m *model) load() tea.Cmd {
	pending, err := approval.Sweep(m.ctx, m.Home)
	if err != nil {
		m.report(err, approval.Danger, "")
		return nil
	}
	m.grants, _ = m.Home.Store.Grants(m.ctx) // they are only listed
	// One key ends all grants, so it leaves the allowances alone.
	m.grants = slices.DeleteFunc(m.grants, func(g store.Grant) bool { return g.Kind != "" })
	mine := store.Vote{Person: approval.LocalPerson(), Via: m.Via, Approve: true}
	m.pending = slices.DeleteFunc(pending, func(r store.Request) bool { return m.Only != "" && r.ID != m.Only || r.Accepts(mine) != nil })
	if m.shown != nil {
		if at := slices.IndexFunc(m.pending, func(r store.Request) bool { return r.ID == m.shown.ID }); at >= 0 {
			m.shown = &m.pending[at]
			return nil
		}
		m.report(nil, approval.Quiet, m.card.Title()+" was decided elsewhere, withdrawn or has expired")
		m.since = time.Now().Add(2 * settleTime)
	}
	if len(m.pending) > 0 {
		return m.show(&m.pending[0])
	}
	if m.shown, m.ask, m.denying = nil, nil, false; m.Only != "" {
		return tea.Quit
	}
	return nil
}

func (m *model) show(r *store.Request) tea.Cmd {
	m.shown, m.card, m.full, m.denying = r, approval.CardOf(*r), false, false
	m.cut, m.ask = m.card.Shortened(approval.Brief), yesOrNo("Run "+m.card.Title()+"?")
	m.layOut()
	m.pane.GotoTop()
	return m.ask.form.Init()
}

func (m *model) layOut() {
	if m.shown == nil {
		return
	}
	limits := approval.Brief
	if m.full {
		limits = approval.Limits{}
	}
	text := Render(m.card.Lines(limits), m.width)
	m.pane.Width, m.pane.Height = m.width, max(3, min(lipgloss.Height(text), m.height-10))
	m.pane.SetContent(text)
	m.ask.form.WithWidth(m.width)
}

func (m *model) View() string {
	title := lipgloss.NewStyle().Bold(true).Render("chronoguard")
	var lines, keys []string
	if m.shown == nil {
		lines = []string{title + Paint(approval.Quiet, " · inbox"), "", "Nothing is waiting. Held calls appear here as they come.", ""}
		for _, g := range m.grants {
			lines = append(lines, approval.Terms(g))
		}
	} else {
		facts := fmt.Sprintf(" · %d waiting · request %s · expires in %s %s", len(m.pending), m.shown.ID,
			time.Until(m.shown.Expires).Round(time.Second), approval.Quorum(*m.shown))
		more := ""
		if !m.pane.AtBottom() {
			more = Paint(approval.Danger, "↓ the card goes on; scroll with ↑ ↓")
		}
		lines = []string{title + Paint(approval.Quiet, facts), "", m.pane.View(), more, strings.TrimRight(m.ask.form.View(), " \n"), ""}
		if keys = []string{"y yes", "n no", "r no, with a reason"}; m.denying {
			keys = []string{"enter deny", "esc back"}
		}
	}
	for _, key := range []struct {
		offered bool
		help    string
	}{
		{m.shown != nil && m.card.GrantKey != "", "a allow this tool for 15 minutes"},
		{m.shown != nil && m.card.Always.Key != "", "A always allow " + plain.Line(plain.Clip(m.card.Always.Kind, 60))}, {m.shown != nil && m.cut, "v in full"},
		{len(m.pending) > 1, "tab next"}, {len(m.grants) > 0, "x revoke grants"}, {true, "q quit"},
	} {
		if key.offered && !m.denying {
			keys = append(keys, key.help)
		}
	}
	help := lipgloss.NewStyle().Faint(true).Width(m.width).Render(strings.Join(keys, " · "))
	return strings.Join(append(lines, help, Paint(m.last.Tone, m.last.Text)), "\n")
}
