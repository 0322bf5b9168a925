// Apns encodes a frame of Apple's retired binary push format, dumps it, and
// decodes it again.
package main

import (
	"encoding/hex"
	"fmt"
	"log"
)

func main() {
	encoded, err := appendFrame(nil, notification{
		Token:      [32]byte{0xca, 0xfe, 31: 0x01},
		Payload:    []byte(`{"aps":{"alert":"Your order has shipped"}}`),
		Identifier: 7,
		Expiry:     1_900_000_000,
		Priority:   10,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(hex.Dump(encoded))

	n, err := decodeFrame(encoded)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("notification %d, priority %d: %s\n", n.Identifier, n.Priority, n.Payload)
}
