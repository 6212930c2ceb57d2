// Package tooling has no code. The packages below it are what record and check have in
// common besides the format: wording, the console, and files that appear whole.
//
// They are not for users, and may change in any release. They would be internal, but Go
// lets no other top-level folder import such a package.
package tooling
