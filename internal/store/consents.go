package store

import (
	"context"
	"database/sql"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// An approvedStep is a step of format 1 with the request that let it through.
type approvedStep struct {
	id          int64
	votes, card string
}

// addMissingConsents migrates the steps of format 1. Who approved one, and for
// which agent, stood only in its request, which is pruned in time.
func addMissingConsents(ctx context.Context, tx *sql.Tx) error {
	steps, err := approvedStepsWithoutConsent(ctx, tx)
	if err != nil {
		return err
	}
	for _, step := range steps {
		var votes []Vote
		if err := rawjson.Decode(step.votes, &votes); err != nil {
			return err
		}
		var people []string
		var channels []Channel
		for _, vote := range votes {
			people = append(people, vote.Person)
			channels = append(channels, vote.Via)
		}
		consent := Consent{Decision: "approved", By: strings.Join(people, ", "), Via: JoinChannels(channels)}
		_, err := tx.ExecContext(ctx, `UPDATE steps SET consent = $2, agent = $3, env = $4 WHERE seq = $1`,
			step.id, rawjson.Encode(consent), gjson.Get(step.card, "agent").Str, gjson.Get(step.card, "env").Str)
		if err != nil {
			return err
		}
	}
	_, err = tx.ExecContext(ctx, `UPDATE steps SET consent = '{"decision":"allowed"}' WHERE consent = '{}'`)
	return err
}

func approvedStepsWithoutConsent(ctx context.Context, tx *sql.Tx) (steps []approvedStep, err error) {
	rows, err := tx.QueryContext(ctx, `SELECT steps.seq, votes, card FROM steps JOIN requests ON requests.id = steps.request
		WHERE consent = '{}' AND state = 'approved'`)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	for rows.Next() {
		var step approvedStep
		if err := rows.Scan(&step.id, &step.votes, &step.card); err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, rows.Err()
}
