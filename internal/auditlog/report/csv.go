package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/chronoguard/chronoguard/internal/text/plain"
)

var columns = strings.Fields(`time server tool env agent decision by status via class saga step request machine vouched arguments
	subject project production reason undone_by`)

// WriteCSV writes the rows under a line of column names.
func (r Report) WriteCSV(w io.Writer) error {
	records := [][]string{columns}
	for _, row := range r.Rows {
		step := ""
		if row.Step != 0 {
			step = fmt.Sprint(row.Step)
		}
		cells := []string{
			row.Time.UTC().Format(time.RFC3339), row.Server, row.Tool, row.Env, row.Agent, row.Decision, row.By, row.Status,
			row.Via, row.Class, row.Saga, step, row.Request, row.Machine, strconv.FormatBool(row.Vouched), string(row.Arguments),
			row.Subject, row.Project, row.Production, row.Reason, row.UndoneBy,
		}
		for i, cell := range cells {
			cells[i] = asText(cell)
		}
		records = append(records, cells)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// formulaStart matches where a spreadsheet could begin a formula. In some
// countries a semicolon starts a new cell, whatever the file means by it.
var formulaStart = regexp.MustCompile(`(^|;)([\s\pZ"]*[=+\-@＝＋－＠])`)

func asText(cell string) string { return formulaStart.ReplaceAllString(plain.Line(cell), "$1'$2") }
