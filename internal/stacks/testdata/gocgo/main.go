// Gocgo calls getppid from C beneath Go.
package main

/*
#include <unistd.h>
__attribute__((noinline)) int from_c(void) { return getppid() + 1; }
*/
import "C"

//go:noinline
func fromGo() { C.from_c() }

func main() { fromGo() }
