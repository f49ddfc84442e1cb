// Command server-demo is an MCP server that declares how its tools are undone.
// The server itself is in the package shop, which `chronoguard demo` runs too.
//
//	chronoguard guard --saga -- go run ./examples/server-demo
package main

import (
	"context"
	"flag"
	"log"

	"github.com/chronoguard/chronoguard/examples/server-demo/shop"
)

func main() {
	data := flag.String("data", "", "keep the records in this `file`, so that they outlive the process")
	flag.Parse()
	if err := shop.Serve(context.Background(), *data); err != nil {
		log.Fatal(err)
	}
}
