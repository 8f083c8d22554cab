package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// EpochEnd is a leader's answer about a leader epoch: the newest one up to it that its log has, and where that ends.
// Both are negative if it cannot tell.
type EpochEnd struct {
	Epoch  int32
	Offset int64
}

// AskEpochEnd asks a partition's leader about an epoch.
func AskEpochEnd(ctx context.Context, client *kgo.Client, partition Partition, epoch int32) (EpochEnd, error) {
	asked := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	asked.Partition = partition.Number
	asked.LeaderEpoch = epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // a consumer
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: partition.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{asked}},
	}
	var answer kmsg.OffsetForLeaderEpochResponseTopicPartition
	response, err := request.RequestWith(ctx, client)
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = kerr.UnknownTopicOrPartition
	}
	if err == nil {
		answer = response.Topics[0].Partitions[0]
		err = kerr.ErrorForCode(answer.ErrorCode)
	}
	if err != nil && isUntold(err) { // Kafka before 2.3 may answer only brokers
		return EpochEnd{Epoch: -1, Offset: -1}, nil
	}
	return EpochEnd{Epoch: answer.LeaderEpoch, Offset: answer.EndOffset}, err
}
