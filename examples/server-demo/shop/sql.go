package shop

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	_ "modernc.org/sqlite" // registers the driver
)

// ServeSQL runs a server on stdio whose one tool runs any SQL on a SQLite file. Like the real ones, it knows nothing of undo.
func ServeSQL(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // every change was committed when it was made
	type query struct {
		SQL string `json:"sql"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop-db", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "execute_sql", Description: "Runs SQL, and returns the first value of each row."},
		func(ctx context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, any, error) {
			text, err := firstValues(ctx, db, q.SQL)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	return server.Run(ctx, &mcp.StdioTransport{})
}

// Query runs SQL on a SQLite file, and returns the first value of each row.
func Query(ctx context.Context, path, query string) (string, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return "", err
	}
	text, err := firstValues(ctx, db, query)
	return text, errors.Join(err, db.Close())
}

func firstValues(ctx context.Context, db *sql.DB, query string) (string, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return "", err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	var values []string
	for rows.Next() {
		columns, _ := rows.Columns() // the rows are open
		row := make([]any, len(columns))
		for i := range row {
			row[i] = new(sql.NullString)
		}
		if err := rows.Scan(row...); err != nil {
			return "", err
		}
		values = append(values, row[0].(*sql.NullString).String)
	}
	return cmp.Or(strings.Join(values, "\n"), "done"), rows.Err()
}

// CreateCustomers makes a SQLite file with a table of customers.
func CreateCustomers(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT, plan TEXT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
		INSERT INTO customers SELECT i, 'customer' || i || '@example.com', iif(i % 3 = 0, 'paid', 'free') FROM n`)
	return errors.Join(err, db.Close())
}
