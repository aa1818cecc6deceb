package main

// int api_work(int x);
import "C"

import (
	"fmt"
	"os"
	"os/exec"
)

func main() {
	fmt.Println(C.api_work(1))
	if len(os.Args) > 1 {
		return
	}
	direct, failure := exec.Command("./prog", "child").CombinedOutput()
	fmt.Println(string(direct), failure)
	indirect, failure := exec.Command("./through-musl", "./prog", "child").CombinedOutput()
	fmt.Println(string(indirect), failure)
}
