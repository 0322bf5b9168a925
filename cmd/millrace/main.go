// Millrace exports a database's tables or queries to files, and keeps them in sync.
//
//	millrace export postgres://app@db/shop --table orders -o orders.csv
//	millrace sync postgres://app@db/shop --all-tables -o lake
//
// Run "millrace help" for its commands and flags.
package main

import "github.com/millrace/millrace/internal/cli"

func main() { cli.Main() }
