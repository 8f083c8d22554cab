package config

import (
	"cmp"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/spillway/spillway/internal/awsiam"
	"github.com/spillway/spillway/internal/hocon"
	"github.com/spillway/spillway/internal/kafka/msk"
	"github.com/spillway/spillway/internal/secret"
)

// The classes of AWS's library for Java.
const (
	iamModule        = "software.amazon.msk.auth.iam.IAMLoginModule"
	iamHandler       = "software.amazon.msk.auth.iam.IAMClientCallbackHandler"
	iamBearerHandler = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"
)

// iamLogin is the options that AWS's library reads from a login module.
type iamLogin struct {
	Profile      string      `key:"awsProfileName"`
	Role         string      `key:"awsRoleArn"`
	SessionName  string      `key:"awsRoleSessionName"`
	ExternalID   secret.Text `key:"awsRoleExternalId"`
	AccessKey    string      `key:"awsRoleAccessKeyId"`
	SecretKey    secret.Text `key:"awsRoleSecretAccessKey"`
	SessionToken secret.Text `key:"awsRoleSessionToken"`
	STSRegion    string      `key:"awsStsRegion"`

	// A failure is waited out like any outage, and a named profile or role never falls back to another identity.
	Java *hocon.Node `key:"awsDebugCreds,awsMaxRetries,awsMaxBackOffTimeMs,awsAddDefaultProviders"`
}

// names reports whether an option names a class. Connectors that shade a class put a prefix before its name.
func names(option *hocon.Node, class string) bool {
	return option != nil && strings.HasSuffix(strings.TrimSpace(option.Text), class)
}

// iamMechanism fetches no credentials. The first login does.
func (l *loader) iamMechanism(o saslOptions, protocol *hocon.Node, asBearer bool) sasl.Mechanism {
	if !strings.EqualFold(strings.TrimSpace(protocol.Text), "SASL_SSL") {
		l.Fail(protocol.Errorf("would send a login of AWS IAM in clear text").Suggest("use SASL_SSL"))
		return nil
	}
	if asBearer && o.Endpoint != nil {
		l.Fail(o.Endpoint.Errorf("cannot be used together with AWS's callback handler").Suggest("keep one"))
		return nil
	}
	var given iamLogin
	if o.JAAS != nil {
		module := iamModule
		if asBearer {
			module = bearerModule
		}
		options := l.jaasOptions(o.JAAS, module)
		if options == nil || !l.decodeJAAS(options, &given, "awsProfileName, awsRoleArn, awsRoleSessionName, "+
			"awsRoleExternalId, awsRoleAccessKeyId, awsRoleSecretAccessKey, awsRoleSessionToken and awsStsRegion") {
			return nil
		}
		l.checkIAMLogin(given, o.JAAS)
	}
	signer := awsiam.NewSigner(awsiam.Identity{
		Profile:      given.Profile,
		AccessKey:    given.AccessKey,
		SecretKey:    given.SecretKey,
		SessionToken: given.SessionToken,
		Role:         given.Role,
		SessionName:  cmp.Or(given.SessionName, "aws-msk-iam-auth"), // Java's, which a role's policy may ask for
		ExternalID:   given.ExternalID,
		STSRegion:    given.STSRegion,
	})
	if asBearer {
		return msk.Bearer{Signer: signer}
	}
	return msk.IAM{Signer: signer}
}

func (l *loader) checkIAMLogin(given iamLogin, jaas *hocon.Node) {
	hasKey := given.AccessKey != "" || given.SecretKey != "" || given.SessionToken != ""
	switch {
	case given.Role == "" && (hasKey || given.SessionName != "" || given.ExternalID != ""):
		l.Fail(jaas.Errorf("has options of a role, and no awsRoleArn"))
	case given.Role != "" && given.Profile != "":
		// Java takes the profile and leaves the role, which is seldom what was meant.
		l.Fail(jaas.Errorf("has both awsProfileName and awsRoleArn").
			Suggest("remove one of the two; to assume the role with a profile's credentials, set AWS_PROFILE"))
	case hasKey && (given.AccessKey == "" || given.SecretKey == ""):
		l.Fail(jaas.Errorf("needs both awsRoleAccessKeyId and awsRoleSecretAccessKey"))
	}
}
