// SPDX-License-Identifier: MIT

// Approve runs a command with the current directory as its workspace. If the sandbox stops it,
// approve asks whether to run it again with what it lacked. Ctrl-C ends all that it started.
//
//	cd lib/bindings/go && go run ../../../examples/approve.go touch ../x
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"libsbx/sbx"
)

func ask(ctx context.Context, request *sbx.Request) bool {
	// %q escapes what the command chose.
	fmt.Fprintf(os.Stderr, "Run %q with %q? [y/N] ", request.Args, request.Grants)
	answers := make(chan string, 1)
	go func() {
		var answer string
		fmt.Scanln(&answer)
		answers <- answer
	}()
	select {
	case answer := <-answers:
		return answer == "y"
	case <-ctx.Done():
		return false
	}
}

func run(args []string) (*sbx.Result, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	policy, err := sbx.NewPolicy()
	if err != nil {
		return nil, err
	}
	manager, err := sbx.NewManager(policy, &sbx.Options{Approver: ask})
	if err != nil {
		return nil, err
	}
	defer manager.Close()
	return manager.RunEscalating(ctx, sbx.Spec{Args: args})
}

func main() {
	result, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "approve:", err)
		os.Exit(125)
	}
	os.Stdout.Write(result.Stdout)
	os.Stderr.Write(result.Stderr)
	for _, denial := range result.Denials {
		if !denial.Routine {
			fmt.Fprintf(os.Stderr, "denied: %v %q\n", denial.Op, denial.Target)
		}
	}
	os.Exit(result.Status)
}
