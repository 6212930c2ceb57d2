// Package words turns counts and untrusted text into the phrases that every report shares.
// It is not for users.
package words

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

// Count returns "1 read" or "1,200 reads".
func Count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
		if stem, ok := strings.CutSuffix(noun, "rys"); ok {
			noun = stem + "ries"
		}
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Line makes text printable on one line.
func Line(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(Printable(text))
}

// Clip shortens text to about limit bytes.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + " [...]"
}

var leadingColons = regexp.MustCompile(`(?m)^([\s\p{Z}]*)::`)

// Inert keeps a CI service from taking printable text for a command: GitHub
// Actions obeys "::" at the start of a log line, and "##[" anywhere in one.
func Inert(text string) string {
	return strings.ReplaceAll(leadingColons.ReplaceAllString(text, `$1\x3a:`), "##[", `##\x5b`)
}

// Harmless makes an error message safe for a terminal and for a CI service's log.
func Harmless(message string) string { return Inert(Line(message)) }

var unportable = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// Slug turns a file's name, less its extension, into one that is safe in a
// URL, in a shell and on any filesystem.
func Slug(path string) string {
	const maxBytes = 100
	slug := strings.Trim(unportable.ReplaceAllString(Stem(filepath.Base(path)), "-"), "-")
	if slug == "" {
		return "history"
	}
	return slug[:min(len(slug), maxBytes)]
}

// Stem returns path without its extension.
func Stem(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// Ranges lists numbers, which are in order, as "1-4, 7, 9".
func Ranges(numbers []uint64) string {
	var parts []string
	for i := 0; i < len(numbers); i++ {
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1]-numbers[i] <= 1 {
			i++
		}
		if numbers[i] == first {
			parts = append(parts, fmt.Sprint(first))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", first, numbers[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// Some joins the first few of items, and counts the rest.
func Some(items []string, limit int, separator string) string {
	text := strings.Join(items[:min(len(items), limit)], separator)
	if len(items) > limit {
		text += fmt.Sprintf("%sand %d more", separator, len(items)-limit)
	}
	return text
}
