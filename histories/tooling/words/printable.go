package words

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable makes text from a store or a file name safe to show. Control
// characters, terminal escapes, bidirectional marks and bytes that are not
// UTF-8 are spelled out as Go escapes. Newlines and tabs stay.
func Printable(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if !invalid && (r == '\n' || r == '\t' || unicode.IsGraphic(r)) {
			b.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// PrintableJSON returns compact JSON with the characters that [Printable]
// would spell out written as JSON escapes, which leaves its value the same.
// So is the "##[" that CI services take for a command anywhere in a log line.
func PrintableJSON(compact []byte) string {
	var b strings.Builder
	b.Grow(len(compact))
	for _, r := range string(compact) {
		if ' ' <= r && r <= '~' {
			b.WriteByte(byte(r))
			continue
		} else if unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			b.WriteString(`\u` + hex.EncodeToString([]byte{byte(unit >> 8), byte(unit)}))
		}
	}
	return strings.ReplaceAll(b.String(), "##[", `##\u005b`)
}
