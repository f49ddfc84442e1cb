package slack

import (
	"fmt"
	"strings"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/chronoguard/chronoguard/internal/approval"
	"github.com/chronoguard/chronoguard/internal/store"
	"github.com/chronoguard/chronoguard/internal/text/plain"
)

// Slack's limits, in characters; we count bytes, which is on the safe side.
const (
	maxHeader  = 150
	maxSection = 3000
)

const (
	approveAction = "chronoguard_approve"
	denyAction    = "chronoguard_deny"
)

// fit escapes text, and shortens it visibly until it is within limit.
func fit(text string, limit int) string {
	for room := limit; ; room = room * 9 / 10 {
		if escaped := slackutilsx.EscapeMessage(plain.Clip(text, room)); len(escaped) <= limit {
			return escaped
		}
	}
}

// literal is text in which Slack finds no markup, mention or emoji.
func literal(text string, limit int) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, fit(text, limit), false, false)
}

// unfolded keeps Slack from hiding the end of a section behind "Show more" while the buttons show.
var unfolded = slack.SectionBlockOptionExpand(true)

// inSections splits lines so that no section has to be cut. Escaping can make a line five times as long.
func inSections(lines []approval.Line) (sections [][]approval.Line) {
	room := 0
	for _, line := range lines {
		size := len(slackutilsx.EscapeMessage(line.Label+": "+line.Text)) + 1
		if size > room {
			sections, room = append(sections, nil), maxSection
		}
		last := len(sections) - 1
		sections[last] = append(sections[last], line)
		room -= size
	}
	return sections
}

func message(r store.Request) []slack.MsgOption {
	card := approval.CardOf(r)
	title := card.Title()
	if card.Production != "" {
		title = "PRODUCTION: " + title
	}
	blocks := []slack.Block{slack.NewHeaderBlock(literal(title, maxHeader))}
	shortened := card.Shortened(approval.Brief)
	section := func(text string, lines []approval.Line) {
		for _, line := range lines {
			if line.Label != "" {
				line.Text = line.Label + ": " + line.Text
			}
			text += "\n" + line.Text
		}
		if text = strings.TrimSpace(text); len(lines) > 0 {
			blocks = append(blocks, slack.NewSectionBlock(literal(text, maxSection), nil, nil, unfolded))
			shortened = shortened || len(slackutilsx.EscapeMessage(text)) > maxSection
		}
	}
	for _, facts := range inSections(card.Facts()) {
		section("", facts)
	}
	section("Arguments", card.ArgumentLines(approval.Brief))
	section("Change", approval.DiffLines(card.Diff, approval.Brief))
	if shortened {
		section("", []approval.Line{{Text: "Shortened. In full: chronoguard approvals " + r.ID}})
	}
	blocks = append(blocks, slack.NewContextBlock("", slack.NewTextBlockObject(slack.MarkdownType, status(r), false, true)))
	if r.State == store.Pending {
		blocks = append(blocks, slack.NewActionBlock("decide",
			slack.NewButtonBlockElement(approveAction, r.ID, literal("Approve", 75)).WithStyle(slack.StylePrimary),
			slack.NewButtonBlockElement(denyAction, r.ID, literal("Deny", 75)).WithStyle(slack.StyleDanger)))
	}
	return append(text(fmt.Sprintf("%s: %s", title, r.State)), slack.MsgOptionBlocks(blocks...))
}

func text(s string) []slack.MsgOption {
	return []slack.MsgOption{slack.MsgOptionText(fit(s, maxSection), false), slack.MsgOptionDisableMarkdown(),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl()}
}

// status is the one part with markup, so that approvers show by name.
func status(r store.Request) string {
	parts := []string{"Request " + r.ID}
	for _, vote := range r.Votes {
		who, verb := "<@"+vote.Person+">", "Denied"
		if vote.Via != store.Slack {
			who = fmt.Sprintf("%s (%s)", quoted(vote.Person), vote.Via)
		}
		if vote.Approve {
			verb = "Approved"
		}
		parts = append(parts, verb+" by "+who)
	}
	if quorum := approval.Quorum(r); quorum != "" && r.State != store.Denied {
		parts = append(parts, quorum)
	}
	switch r.State {
	case store.Pending:
		parts = append(parts, fmt.Sprintf("open until <!date^%d^{time}|%s>", r.Expires.Unix(), r.Expires.UTC().Format("15:04 UTC")))
	case store.Expired, store.Withdrawn:
		parts = append(parts, string(r.State))
	}
	if r.Outcome != "" {
		parts = append(parts, "Outcome: "+quoted(r.Outcome))
	}
	return strings.Join(parts, " · ")
}

func quoted(s string) string {
	return "`" + fit(strings.ReplaceAll(plain.Line(s), "`", "'"), 300) + "`"
}
