// Spends 600 ms in the way that its first argument names. The second is server.py's port.
package main

import (
	"net"
	"os"
	"os/exec"
	"runtime"
	"time"
)

func compute() {
	for end := time.Now().Add(600 * time.Millisecond); time.Now().Before(end); {
	}
}

func ask() {
	server, err := net.Dial("tcp", "127.0.0.1:"+os.Args[2])
	if err != nil {
		panic(err)
	}
	server.Read(make([]byte, 1))
}

// The main thread parks, as no other goroutine may run on it.
func elsewhere(work func()) {
	runtime.LockOSThread()
	done := make(chan bool)
	go func() { work(); done <- true }()
	<-done
}

func main() {
	map[string]func(){
		"sleep":  func() { time.Sleep(600 * time.Millisecond) },
		"cpu":    compute,
		"socket": ask,
		"pool":   func() { elsewhere(ask) },
		"worker": func() { elsewhere(compute) },
		"dns":    func() { net.LookupHost("config.example") },
		"child":  func() { exec.Command("sleep", "0.6").Output() },
	}[os.Args[1]]()
}
