package redact

import (
	"context"
	"fmt"
	"log/slog"
)

// Logger returns a logger that masks the credentials in messages and attributes, or nil for nil.
func Logger(l *slog.Logger) *slog.Logger {
	if l == nil {
		return nil
	}
	return slog.New(handler{l.Handler()})
}

type handler struct{ slog.Handler }

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, Text(r.Message), r.PC)
	for a := range r.Attrs {
		clean.AddAttrs(attr(a))
	}
	return h.Handler.Handle(ctx, clean)
}

func (h handler) WithAttrs(as []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs(as))}
}
func (h handler) WithGroup(name string) slog.Handler { return handler{h.Handler.WithGroup(name)} }

func attrs(as []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(as))
	for i, a := range as {
		clean[i] = attr(a)
	}
	return clean
}

// attr leaves a value its type unless it holds a credential.
func attr(a slog.Attr) slog.Attr {
	a.Value = a.Value.Resolve()
	switch a.Value.Kind() {
	case slog.KindGroup:
		a.Value = slog.GroupValue(attrs(a.Value.Group())...)
	case slog.KindString, slog.KindAny:
		text := fmt.Sprint(a.Value.Any())
		if clean := Text(text); clean != text {
			a.Value = slog.StringValue(clean)
		}
	}
	return a
}
