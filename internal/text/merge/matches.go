package merge

import "github.com/aymanbagabas/go-udiff/lcs"

const (
	noMatch = -1
	// maxCells bounds the table below, which has a cell for each line and each line that differs.
	maxCells = 16 << 20
	// margin is how many equal lines are kept around the changes when a text is too large for the table.
	margin = 200
)

// certainMatches returns, for each line of a, the line of b that it is paired
// with in every longest common subsequence of the two, or noMatch.
func certainMatches(a, b []string) []int {
	matches := make([]int, len(a))
	for i := range matches {
		matches[i] = noMatch
	}
	if fillMatches(matches, a, b, 0) {
		return matches
	}

	// Only the middle is looked at. If that is too large too, all of it counts as changed.
	head, tail := commonEnds(a, b)
	head, tail = max(head-margin, 0), max(tail-margin, 0)
	for i := range head {
		matches[i] = i
	}
	for i := 1; i <= tail; i++ {
		matches[len(a)-i] = len(b) - i
	}
	fillMatches(matches[head:], a[head:len(a)-tail], b[head:len(b)-tail], head)
	return matches
}

func commonEnds(a, b []string) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for head+tail < shorter && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

// fillMatches sets matches[i] to offset+j for each certain pair of a[i] and b[j].
// It reports false, and sets nothing, if the texts differ too much for their size.
func fillMatches(matches []int, a, b []string, offset int) bool {
	rest := newBand(a, b)
	if (len(a)+1)*rest.width() > maxCells {
		return false
	}
	rest.fill(a, b)

	// The n-th pair of a longest subsequence is certain if no other pair can be the n-th.
	type pair struct{ i, j, rivals int }
	longest := rest.at(0, 0)
	byRank := make([]pair, longest)
	reached := make([]bool, len(b)+2) // in this row, the cells that lie on a best way
	reached[0] = true
	for i := range a {
		first, last := rest.columns(i, len(b))
		fromDiagonal := false
		for j := first; j <= last; j++ {
			here, isReached := rest.at(i, j), reached[j]
			pairs := isReached && j < len(b) && a[i] == b[j]
			if pairs {
				byRank[longest-here] = pair{i, j, byRank[longest-here].rivals + 1}
			}
			if isReached && j < last && rest.at(i, j+1) == here {
				reached[j+1] = true
			}
			// From here on the cell stands for the next row.
			reached[j] = fromDiagonal || isReached && rest.at(i+1, j) == here
			fromDiagonal = pairs
		}
		reached[last+1] = fromDiagonal
	}
	for _, p := range byRank {
		if p.rivals == 1 {
			matches[p.i] = offset + p.j
		}
	}
	return true
}

// A band holds, for a[i:] and b[j:], the length of their longest common
// subsequence. It has only the cells near the diagonal that a best way can reach.
type band struct {
	removed, added int // lines, in some diff; a best one has no more
	cells          []int32
}

func newBand(a, b []string) *band {
	t := &band{}
	for _, change := range lcs.DiffLines(a, b) {
		t.removed += change.End - change.Start
		t.added += change.ReplEnd - change.ReplStart
	}
	return t
}

func (t *band) width() int { return t.removed + t.added + 1 }

// columns returns the first and the last column of row i.
func (t *band) columns(i, lastColumn int) (first, last int) {
	return max(i-t.removed, 0), min(i+t.added, lastColumn)
}

// at returns -1 for a cell outside the band.
func (t *band) at(i, j int) int {
	if j < i-t.removed || j > i+t.added {
		return -1
	}
	return int(t.cells[i*t.width()+j-i+t.removed])
}

func (t *band) fill(a, b []string) {
	t.cells = make([]int32, (len(a)+1)*t.width())
	for i := len(a) - 1; i >= 0; i-- {
		first, last := t.columns(i, len(b)-1)
		for j := last; j >= first; j-- {
			length := max(t.at(i+1, j), t.at(i, j+1))
			if a[i] == b[j] {
				length = max(length, t.at(i+1, j+1)+1)
			}
			t.cells[i*t.width()+j-i+t.removed] = int32(length)
		}
	}
}
