package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chronoguard/chronoguard/internal/sys/packed"
	"github.com/chronoguard/chronoguard/internal/text/rawjson"
)

// A long plan holds the versions of a file before and after a call, and the next
// step's plan holds one of them again. So it is stored in pieces, each of which is
// kept once and compressed, and its own row only lists them.
const (
	longPlan = 8 << 10
	// listPrefix starts such a list. No plan has this version.
	listPrefix = `{"version":100,"pieces":`
)

type pieceList struct {
	Pieces []string `json:"pieces"`
}

// A storedPlan is a plan made ready for the store, outside any transaction.
type storedPlan struct {
	row    string
	pieces map[string]string // by digest
}

func prepareToStore(plan string) storedPlan {
	if len(plan) < longPlan {
		return storedPlan{row: plan}
	}
	stored := storedPlan{pieces: map[string]string{}}
	var digests []string
	for piece := range packed.Pieces(plan) {
		digest := packed.Digest(piece)
		stored.pieces[digest] = piece
		digests = append(digests, digest)
	}
	stored.row = listPrefix + rawjson.Encode(digests) + "}"
	return stored
}

// addPieces stores those of a plan's pieces that are new. The transaction has
// to lock a part of allSagas, so that Prune cannot drop the others meanwhile.
func (q session) addPieces(plan storedPlan) error {
	// They go in one order, or two transactions could each wait for a piece of the other's.
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(plan.pieces)), piecesPerStatement) {
		present, err := list(q, text, findPieces, padded(batch)...)
		if err != nil {
			return err
		}
		for _, digest := range batch {
			if slices.Contains(present, digest) {
				continue
			}
			compressed := packed.Bytes([]byte(plan.pieces[digest]))
			if err := q.exec(`INSERT INTO pieces VALUES ($1, $2) ON CONFLICT DO NOTHING`, digest, compressed); err != nil {
				return err
			}
		}
	}
	return nil
}

// ErrPruned means that a step's plan has been dropped.
var ErrPruned = errors.New("its before-image has been pruned")

// Plan returns a step's plan, as its target encoded it.
func (s *Store) Plan(ctx context.Context, step int64) (string, error) {
	row, err := text(s.direct(ctx).row(`SELECT plan FROM plans WHERE step = $1`, step))
	if err == nil && strings.HasPrefix(row, listPrefix) {
		row, err = s.direct(ctx).joinPieces(row)
	}
	if errors.Is(err, ErrNotFound) {
		return "", ErrPruned
	}
	return row, err
}

func (q session) joinPieces(row string) (string, error) {
	var list pieceList
	if err := rawjson.Decode(row, &list); err != nil {
		return "", err
	}
	known := map[string]string{}
	pieces := make([]string, len(list.Pieces))
	for i, digest := range list.Pieces {
		if known[digest] == "" {
			piece, err := q.piece(digest)
			if err != nil {
				return "", err
			}
			known[digest] = piece
		}
		pieces[i] = known[digest]
	}
	return strings.Join(pieces, ""), nil
}

func (q session) piece(digest string) (string, error) {
	var compressed []byte
	if err := q.row(`SELECT content FROM pieces WHERE digest = $1`, digest)(&compressed); err != nil {
		return "", err
	}
	content, err := packed.Unpack(compressed)
	piece := string(content)
	if err != nil || packed.Digest(piece) != digest {
		return "", fmt.Errorf("its before-image is damaged in the store, at piece %s", digest)
	}
	return piece, nil
}

// dropUnusedPieces needs the lock allSagas.
func (q session) dropUnusedPieces() error {
	used := map[string]bool{}
	err := q.each(`SELECT plan FROM plans WHERE plan LIKE $1`, []any{listPrefix + "%"}, func(row scan) error {
		var list pieceList
		stored, err := text(row)
		if err == nil {
			err = rawjson.Decode(stored, &list)
		}
		for _, digest := range list.Pieces {
			used[digest] = true
		}
		return err
	})
	if err != nil {
		return err
	}
	all, err := list(q, text, `SELECT digest FROM pieces`)
	if err != nil {
		return err
	}
	unused := slices.DeleteFunc(all, func(digest string) bool { return used[digest] })
	for batch := range slices.Chunk(unused, piecesPerStatement) {
		if err := q.exec(dropPieces, padded(batch)...); err != nil {
			return err
		}
	}
	return nil
}

// A database on the network would take too long over one statement for each piece.
const piecesPerStatement = 16

var (
	anyOfPieces = func() string {
		places := make([]string, piecesPerStatement)
		for i := range places {
			places[i] = fmt.Sprint("$", i+1)
		}
		return `FROM pieces WHERE digest IN (` + strings.Join(places, ", ") + `)`
	}()
	dropPieces = `DELETE ` + anyOfPieces
	findPieces = `SELECT digest ` + anyOfPieces
)

// padded returns the arguments of a statement on anyOfPieces.
func padded(digests []string) []any {
	args := slices.Repeat([]any{""}, piecesPerStatement)
	for i, digest := range digests {
		args[i] = digest
	}
	return args
}
