// Package awsiam signs the logins of Amazon MSK and RDS, with AWS's own library. No error of its own quotes a secret.
package awsiam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/spillway/spillway/internal/retry"
	"github.com/spillway/spillway/internal/secret"
)

const (
	fetchTimeout = 20 * time.Second
	// Credentials are renewed this long before their end, so that none ends between signing and logging in.
	renewEarly = 5 * time.Minute
	// Credentials that name no end are read again this often, since a file of them may have been renewed.
	rereadEvery = time.Minute
)

// Identity says whose credentials sign. Its zero value stands for AWS's default chain: the environment, a web
// identity, the shared files, and the role of the container or the instance.
type Identity struct {
	Profile string
	// AccessKey, with SecretKey and SessionToken, takes the place of the chain.
	AccessKey               string
	SecretKey, SessionToken secret.Text
	// Role is the ARN of a role to assume, in a session of the given name.
	Role, SessionName, STSRegion string
	ExternalID                   secret.Text
	// Region is that of the servers. By default it is in a server's name, or else it is the profile's or AWS_REGION.
	Region string
}

// Signer signs logins as one identity. It reads and fetches nothing before the first.
type Signer struct {
	identity Identity

	mu       sync.Mutex
	loaded   *aws.Config
	reloadAt time.Time
}

// NewSigner returns a Signer that goroutines may share.
func NewSigner(identity Identity) *Signer { return &Signer{identity: identity} }

// credentials returns what a login to a host is signed with. Its error is a net.Error, which callers wait out unless it
// is also permanent.
func (s *Signer) credentials(ctx context.Context, host string) (keys aws.Credentials, region string, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	failed := func(err error) error { return &net.OpError{Op: "log in with AWS IAM", Err: err} }
	region = cmp.Or(s.identity.Region, regionIn(host))
	loaded, err := s.load(ctx, region)
	if err != nil {
		return aws.Credentials{}, "", failed(retry.Permanent(err))
	}
	region = cmp.Or(region, loaded.Region)
	if region == "" {
		return aws.Credentials{}, "", failed(retry.Permanent(fmt.Errorf("the name %s shows no region; set AWS_REGION", host)))
	}
	keys, err = loaded.Credentials.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, "", failed(explain(err))
	}
	if keys.CanExpire {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reloadAt = keys.Expires
	}
	return keys, region, nil
}

// load reads the environment and the shared files. The region serves STS if they name none.
func (s *Signer) load(ctx context.Context, region string) (*aws.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.reloadAt) {
		return s.loaded, nil
	}
	id := s.identity
	early := func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly }
	options := []func(*config.LoadOptions) error{
		config.WithSharedConfigProfile(id.Profile),
		config.WithDefaultRegion(region),
		config.WithCredentialsCacheOptions(early),
		config.WithLogger(logging.Nop{}),
	}
	if id.AccessKey != "" {
		given := credentials.NewStaticCredentialsProvider(id.AccessKey, id.SecretKey.Reveal(), id.SessionToken.Reveal())
		options = append(options, config.WithCredentialsProvider(given))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, err
	}
	if id.Role != "" {
		client := sts.NewFromConfig(loaded, func(o *sts.Options) { o.Region = cmp.Or(id.STSRegion, o.Region) })
		role := stscreds.NewAssumeRoleProvider(client, id.Role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = id.SessionName
			o.Duration = time.Hour
			if id.ExternalID != "" {
				o.ExternalID = aws.String(id.ExternalID.Reveal())
			}
		})
		loaded.Credentials = aws.NewCredentialsCache(role, early)
	}
	s.loaded = &loaded
	s.reloadAt = time.Now().Add(rereadEvery)
	return s.loaded, nil
}

// passingCodes come with a status of 400, and are cured by waiting.
var passingCodes = []string{"Throttling", "ThrottlingException", "IDPCommunicationError", "ExpiredTokenException"}

// explain rewords an error of the library, and marks it as permanent unless waiting may cure it.
func explain(err error) error {
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return errors.New("the profile's credential_process has given no credentials") // The error has its output.
	}
	operation, _ := errors.AsType[*smithy.OperationError](err)
	answer, answered := errors.AsType[*awshttp.ResponseError](err)
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && answered && operation != nil {
		// The message may repeat the request, with its session token.
		err = fmt.Errorf("%s answers %s with %s", operation.Service(), operation.Operation(), refusal.ErrorCode())
		status := answer.HTTPStatusCode()
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests ||
			slices.Contains(passingCodes, refusal.ErrorCode()) {
			return err
		}
		return retry.Permanent(err)
	}
	if !strings.Contains(err.Error(), "no EC2 IMDS role found") {
		return err
	}
	// The instance's role is the last in the chain.
	const none = "there are no credentials in the environment, a profile or the machine's role"
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return retry.Permanent(errors.New(none))
	}
	return fmt.Errorf("%s: %w", none, err)
}

var regionLabel = regexp.MustCompile(
	`\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(?:[a-z-]+\.)?(?:amazonaws\.(?:com|com\.cn|eu)|api\.aws)\.?$`,
)

// regionIn returns the region in a name of AWS's, such as db.abc.eu-west-1.rds.amazonaws.com, or else "".
func regionIn(host string) string {
	if match := regionLabel.FindStringSubmatch(strings.ToLower(host)); match != nil {
		return match[1]
	}
	return ""
}
