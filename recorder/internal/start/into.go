package start

import "context"

// CopyInto copies starting files into an empty folder, with their modes, owners and links.
func CopyInto(dir, files string) error { return copyTree(context.Background(), files, dir) }
