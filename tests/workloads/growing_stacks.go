// Goroutines whose stacks grow and move while probed functions are on them.
package main

import "fmt"

//go:noinline
func descend(depth int) int {
	var ballast [100]int
	if depth == 0 {
		return 0
	}
	ballast[depth%100] = 1
	return descend(depth-1) + ballast[depth%100]
}

func main() {
	depths := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { depths <- descend(99) + 1 }()
	}
	fmt.Println("main.descend", <-depths+<-depths+<-depths+<-depths)
}
