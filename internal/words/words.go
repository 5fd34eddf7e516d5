// Package words fits counts and long texts into messages.
package words

import (
	"fmt"
	"strconv"
	"strings"
)

// Count returns n with its noun, as in "1 worker" and "2 workers". The noun must
// form its plural with an s.
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Prefix returns the first maxBytes bytes of text, without any that are not valid
// UTF-8. So a character that the limit would split is left out whole.
func Prefix(text string, maxBytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}

// maxExampleBytes keeps long ids from swelling the state.
const maxExampleBytes = 200

// Example returns an id as a message names it.
func Example(id string) string {
	if len(id) > maxExampleBytes {
		return Prefix(id, maxExampleBytes) + "…"
	}
	return id
}

// Legible quotes a name that has a line break or anything else that would not show as it is.
func Legible(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}
