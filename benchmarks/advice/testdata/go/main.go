// The cases that are written in Go, and the peers and load of all cases. The first argument names one.
package main

import (
	"os"
	"slices"
	"strconv"
)

var fixed = slices.Contains(os.Args, "fixed")

func main() {
	map[string]func(){
		"load": load, "pipeline": pipeline, "memcache": memcache, "http": serveHTTP, "lines": serveLines,
		"downstream": downstream, "transport": transport, "walk": walk, "quota": quota, "zones": zones,
	}[os.Args[1]]()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func number(argument int) int { return must(strconv.Atoi(os.Args[argument])) }

func address(variable string) string { return "127.0.0.1:" + os.Getenv(variable) }
