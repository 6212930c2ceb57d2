package checker

// Text renders the violation as a screenful of plain text that ends in a newline.
func (v Violation) Text() string {
	return string(v.Rule) + ": " + v.Explanation.Summary + "\n"
}
