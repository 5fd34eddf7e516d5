package protocol

import "context"

type asStoredKey struct{}

// AsStored returns a context for a call whose answer must keep its payloads as Temporal has them,
// so that they go to no codec server and stay encrypted.
func AsStored(ctx context.Context) context.Context {
	return context.WithValue(ctx, asStoredKey{}, true)
}

// WantsAsStored reports whether a context came from [AsStored].
func WantsAsStored(ctx context.Context) bool { return ctx.Value(asStoredKey{}) != nil }
