package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/internal/errchain"
	"github.com/tenure/tenure/internal/httpurl"
	"github.com/tenure/tenure/internal/sleep"

	"github.com/tenure/tenure/internal/protocol"
)

const (
	codecTimeout = 30 * time.Second
	// codecPatience is how long a call waits for a codec server that fails.
	codecPatience = 3 * time.Second
	codecRetry    = 250 * time.Millisecond

	// codecFailure is a code that neither the SDK nor package starter takes for an
	// outage of Temporal.
	codecFailure = codes.DataLoss
	codecFails   = "the codec server fails"
)

type payloads = []*commonpb.Payload

// remoteCodec passes payloads through a codec server on their way to and from
// Temporal.
//
// It sits on the connection and not in the data converter. There the SDK would
// drop a signal that arrives while the codec server is down, and a replay would
// cost one request for each payload. Here an outage fails the whole task, which
// Temporal hands out again.
type remoteCodec struct {
	endpoint  string
	namespace string
	headers   http.Header
	auth      func() string
}

// direction is [converter.PayloadCodec.Encode] or Decode.
type direction func(converter.PayloadCodec, payloads) (payloads, error)

func (c *remoteCodec) intercept(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	request, isMessage := req.(proto.Message)
	answer, isAnswer := reply.(proto.Message)
	// The server itself reads the payloads of these: a version's compute settings.
	if !isMessage || !isAnswer || strings.Contains(method, "WorkerDeployment") || protocol.WantsAsStored(ctx) {
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	// The SDK sends the same request again when it retries.
	request = proto.Clone(request)
	if err := c.seal(ctx, request); err != nil {
		return status.Errorf(codecFailure, "%s, so the call was not sent: %v", codecFails, err)
	}
	if err := invoke(ctx, method, request, reply, cc, opts...); err != nil {
		return err
	}
	if err := c.open(ctx, answer); err != nil {
		return status.Errorf(codecFailure, "%s, so Temporal's answer cannot be read: %v", codecFails, err)
	}
	return nil
}

// seal first moves the text of each failure into a payload.
func (c *remoteCodec) seal(ctx context.Context, message proto.Message) error {
	err := proxy.VisitFailures(ctx, message, proxy.VisitFailuresOptions{Visitor: func(_ *proxy.VisitFailuresContext, failure *failurepb.Failure) error {
		if failure.GetEncodedAttributes() != nil {
			return nil
		}
		return converter.EncodeCommonFailureAttributes(converter.GetDefaultDataConverter(), failure)
	}})
	if err != nil {
		return err
	}
	return replacePayloads(ctx, message, func(plain payloads) (payloads, error) {
		return c.convert(ctx, converter.PayloadCodec.Encode, plain, false)
	})
}

func (c *remoteCodec) open(ctx context.Context, message proto.Message) error {
	err := replacePayloads(ctx, message, func(sealed payloads) (payloads, error) {
		return c.convert(ctx, converter.PayloadCodec.Decode, sealed, true)
	})
	if err != nil {
		return err
	}
	return proxy.VisitFailures(ctx, message, proxy.VisitFailuresOptions{Visitor: func(_ *proxy.VisitFailuresContext, failure *failurepb.Failure) error {
		converter.DecodeCommonFailureAttributes(converter.GetDefaultDataConverter(), failure)
		return nil
	}})
}

// replacePayloads converts all payloads of a message in one batch. Two visits
// do not go in the same order, so the second finds each payload by its content.
func replacePayloads(ctx context.Context, message proto.Message, convert func(payloads) (payloads, error)) error {
	visit := func(each func(content string, payload *commonpb.Payload) *commonpb.Payload) error {
		return proxy.VisitPayloads(ctx, message, proxy.VisitPayloadsOptions{
			SkipSearchAttributes: true,
			Visitor: func(_ *proxy.VisitPayloadsContext, found payloads) (payloads, error) {
				replaced := make(payloads, len(found))
				for i, payload := range found {
					content, err := proto.MarshalOptions{Deterministic: true}.Marshal(payload)
					if err != nil {
						return nil, err
					}
					replaced[i] = each(string(content), payload)
				}
				return replaced, nil
			},
		})
	}
	var batch payloads
	places := map[string]int{}
	err := visit(func(content string, payload *commonpb.Payload) *commonpb.Payload {
		if _, seen := places[content]; !seen {
			places[content], batch = len(batch), append(batch, payload)
		}
		return payload
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	if batch, err = convert(batch); err != nil {
		return err
	}
	return visit(func(content string, _ *commonpb.Payload) *commonpb.Payload {
		return proto.CloneOf(batch[places[content]])
	})
}

// convert tells a server that fails from a batch that it will not take, which it
// halves. With keepRefused, a payload that a working server refuses is left as
// it is: one signal under a wrong key must not stop its deployment for good.
func (c *remoteCodec) convert(ctx context.Context, to direction, batch payloads, keepRefused bool) (payloads, error) {
	if converted, err := c.call(ctx, to, batch); err == nil {
		return converted, nil
	}
	if err := c.await(ctx); err != nil {
		return nil, err
	}
	if half := len(batch) / 2; half > 0 {
		first, err := c.convert(ctx, to, batch[:half], keepRefused)
		if err != nil {
			return nil, err
		}
		second, err := c.convert(ctx, to, batch[half:], keepRefused)
		return slices.Concat(first, second), err
	}
	converted, err := c.call(ctx, to, batch)
	if err != nil && keepRefused && c.check(ctx) == nil {
		return batch, nil
	}
	return converted, err
}

// await returns once the server works.
func (c *remoteCodec) await(ctx context.Context) error {
	for end := time.Now().Add(codecPatience); ; {
		err := c.check(ctx)
		if err == nil || time.Now().After(end) {
			return err
		}
		if sleep.For(ctx, codecRetry) != nil {
			return err
		}
	}
}

// check sends a payload there and back.
func (c *remoteCodec) check(ctx context.Context) error {
	sample := &commonpb.Payload{Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)}, Data: []byte(`"tenure"`)}
	sealed, err := c.call(ctx, converter.PayloadCodec.Encode, payloads{sample})
	if err != nil {
		return err
	}
	opened, err := c.call(ctx, converter.PayloadCodec.Decode, sealed)
	if err == nil && string(opened[0].GetData()) != string(sample.GetData()) {
		return errors.New("its /decode does not undo its /encode")
	}
	return err
}

func (c *remoteCodec) call(ctx context.Context, to direction, batch payloads) (payloads, error) {
	auth := c.auth()
	converted, err := to(converter.NewRemotePayloadCodec(converter.RemotePayloadCodecOptions{
		Endpoint: c.endpoint,
		// A redirect would carry the plain text to wherever it points.
		Client: http.Client{Timeout: codecTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		ModifyRequest: func(request *http.Request) error {
			*request = *request.WithContext(ctx)
			request.Header.Set("X-Namespace", c.namespace)
			if auth != "" {
				request.Header.Set("Authorization", auth)
			}
			for name, values := range c.headers {
				request.Header[name] = values
			}
			return nil
		},
	}), batch)
	if err == nil {
		return converted, nil
	}
	// The URL can hold a secret, and the body of an answer anything that was sent.
	if errchain.Has[*url.Error](err) {
		return nil, httpurl.Redact(err)
	}
	brief, _, _ := strings.Cut(err.Error(), ":")
	return nil, fmt.Errorf("%q", brief)
}
