package histories

import "strings"

// Pattern returns a path with * for what differs between two rounds of a loop, or two runs:
// numbers, hashes and the random parts of temporary names.
func Pattern(name string) string {
	pattern := make([]byte, 0, 128)
	for {
		part, rest, more := strings.Cut(name, "/")
		if next, _, _ := strings.Cut(rest, "/"); len(part) == 2 && isHex(part) && (isHash(next) || strings.HasPrefix(next, "tmp") || !more && len(pattern) > 0) {
			pattern = append(pattern, '*') // a folder named for the start of a hash, as in objects/ab/cdef01
		} else if before, random, _ := strings.Cut(part, "tmp"); random != "" {
			pattern = append(appendPattern(pattern, before), "tmp*"...)
		} else {
			pattern = appendPattern(pattern, part)
		}
		if !more {
			return string(pattern)
		}
		pattern, name = append(pattern, '/'), rest
	}
}

// appendPattern appends the pattern of each run of letters and digits, and what lies between them.
func appendPattern(pattern []byte, text string) []byte {
	const shortestRandom = 6
	for text != "" {
		var n, digits int
		var lower, innerUpper bool
	scan:
		for ; n < len(text); n++ {
			switch c := text[n]; {
			case 'a' <= c && c <= 'z':
				lower = true
			case 'A' <= c && c <= 'Z':
				innerUpper = innerUpper || n > 0
			case '0' <= c && c <= '9':
				digits++
			default:
				break scan
			}
		}
		token := text[:max(n, 1)]
		stem := strings.TrimRight(token, "0123456789")
		switch {
		case isHash(token), innerUpper && (lower || digits > 0) && n >= shortestRandom, digits > len(token)-len(stem):
			pattern = append(pattern, '*')
		case digits > 0:
			pattern = append(append(pattern, stem...), '*')
		default:
			pattern = append(pattern, token...)
		}
		text = text[len(token):]
	}
	return pattern
}

func isHash(token string) bool { return len(token) >= 8 && isHex(token) }

func isHex(token string) bool { return strings.TrimLeft(token, "0123456789abcdef") == "" }
