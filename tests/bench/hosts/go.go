// Runs /bin/true for each line of input, and answers with an empty line.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"libsbx/sbx"
)

func main() {
	policy, err := sbx.NewPolicy()
	if err != nil {
		log.Fatal(err)
	}
	manager, err := sbx.NewManager(policy, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer manager.Close()
	// One that can be cancelled, as a host's usually can, since watching it has a cost.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		result, err := manager.Run(ctx, sbx.Spec{Args: []string{"/bin/true"}})
		if err != nil || !result.Success() {
			log.Fatalf("%+v, %v", result, err)
		}
		fmt.Println()
	}
}
