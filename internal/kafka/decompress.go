package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spillway/spillway/internal/retry"
)

// Brokers bound an answer by its compressed size, and a megabyte of that can hold gigabytes. So each reader stops
// decompressing once it holds enough. The client then keeps the batches before that one, and asks again from there.

const (
	// MaxBatchBytes is the most that one of Kafka's record batches may decompress to.
	MaxBatchBytes = 128 << 20
	// RecordOverhead is the memory that a record takes besides its key, value and headers.
	RecordOverhead = 200
	// stretchBytes is how much of one answer is decompressed for a reader that is no consumer.
	stretchBytes = 4 << 20
)

// ErrNoRoom says that a batch was left for a later fetch. Nothing is wrong with it.
var ErrNoRoom = errors.New("no room to decompress another batch")

// boundBatches makes a client's own decompressor refuse a batch above MaxBatchBytes.
var boundBatches = kgo.MaxDecompressBatchBytes(MaxBatchBytes)

// rationed decompresses only while there is room.
type rationed struct {
	codecs  kgo.Decompressor
	hasRoom func() bool
}

// newRationed borrows the codecs of a client that was made with boundBatches. The library has no other way to bound
// them.
func newRationed(client *kgo.Client, hasRoom func() bool) rationed {
	return rationed{codecs: client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), hasRoom: hasRoom}
}

func (r rationed) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if !r.hasRoom() {
		return nil, ErrNoRoom
	}
	return r.codecs.Decompress(src, codec)
}

// memoryOf returns what a batch takes beyond the answer that it came in.
func memoryOf(batch kgo.FetchBatchMetrics) int {
	if batch.CompressionType == 0 || batch.NumRecords == 0 {
		return 0
	}
	return batch.UncompressedBytes + RecordOverhead*batch.NumRecords
}

// Unpack returns the first few megabytes of the records in a broker's answer. The client must be from NewAdmin.
func Unpack(
	client *kgo.Client, options kgo.ProcessFetchPartitionOpts, answer *kmsg.FetchResponseTopicPartition,
) (Stretch, error) {
	const batchHeader = 61
	var memory, bytes, records int
	decompressor := newRationed(client, func() bool { return memory < stretchBytes })
	fetched, next := kgo.ProcessFetchPartition(options, answer, decompressor, func(batch kgo.FetchBatchMetrics) {
		memory += memoryOf(batch)
		if batch.NumRecords > 0 {
			bytes += batchHeader + batch.CompressedBytes
			records += batch.NumRecords
		}
	})
	if tooLarge, found := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); found {
		return Stretch{}, retry.Permanent(errors.New(DescribeTooLarge(tooLarge)))
	}
	if fetched.Err != nil && !errors.Is(fetched.Err, ErrNoRoom) {
		return Stretch{}, fetched.Err
	}
	return Stretch{
		Records:        fetched.Records,
		Next:           max(next, options.Offset),
		bytesPerRecord: int64(bytes / max(records, 1)),
	}, nil
}

// DescribeTooLarge says which batch cannot be read.
func DescribeTooLarge(batch *kgo.ErrDecompressTooLarge) string {
	return fmt.Sprintf("the batch at offsets %d to %d decompresses to more than %d MiB and cannot be read",
		batch.Offset, batch.NextOffset-1, MaxBatchBytes>>20)
}
