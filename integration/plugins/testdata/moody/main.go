// Command moody is a module that does what each row tells it to.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spillway/spillway/transforms/guest"
)

var (
	stdout = os.Stdout
	hoard  [][]byte
)

type fields = map[string]any

func main() {
	guest.Main(func(call guest.Call[struct{}], in struct{ Do, At string }) ([]fields, error) {
		switch in.Do {
		case "panic":
			panic("out of sorts")
		case "fail":
			return nil, errors.New("no luck")
		case "spin":
			for {
			}
		case "sleep":
			time.Sleep(time.Hour)
		case "hoard":
			for {
				hoard = append(hoard, make([]byte, 8<<20))
			}
		case "flood":
			for chunk := make([]byte, 1<<20); ; {
				stdout.Write(chunk)
			}
		case "exit":
			os.Exit(0)
		case "stutter":
			fmt.Fprintln(stdout, `{"rows":[]}`)
		case "stray":
			return []fields{{"undeclared": 1}}, nil
		case "mistype":
			return []fields{{"id": "seven"}}, nil
		case "twice":
			return []fields{{"id": 100, "name": call.Change}, {"id": 101}}, nil
		case "read":
			_, err := os.ReadFile(in.At)
			return []fields{{"name": fmt.Sprint("read ", err == nil, ", variables ", len(os.Environ()))}}, nil
		case "dial":
			_, err := net.Dial("tcp", in.At)
			return []fields{{"name": fmt.Sprint("dialled ", err == nil)}}, nil
		}
		fmt.Println("chatter")
		return []fields{{"name": "calm"}}, nil
	})
}
