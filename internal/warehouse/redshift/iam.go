package redshift

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/redshift"
	"github.com/aws/aws-sdk-go-v2/service/redshiftserverless"

	"github.com/incrementalize/incrementalize/internal/warehouse/sqldb"
)

const (
	methodIAM  = "iam"
	methodRole = "iam_role"

	iamTimeout = 30 * time.Second
	// renewalMargin leaves time to use a password before it expires.
	renewalMargin = time.Minute
)

// iam trades AWS credentials for a database password, which lasts 15 minutes.
type iam struct {
	config Config
	aws    aws.Config
	target string // the cluster or workgroup

	mu     sync.Mutex
	latest login
}

type login struct {
	user, password *string
	expires        *time.Time
}

func newIAM(ctx context.Context, c Config) (*iam, error) {
	name, region := c.endpoint()
	target, field := cmp.Or(c.ClusterID, name), "cluster_id"
	if c.serverless() {
		target, field = cmp.Or(c.ServerlessWorkGroup, name), "serverless_work_group"
	}
	switch {
	case target == "":
		return nil, missing(field)
	case c.Method == methodIAM && !c.serverless() && c.User == "":
		return nil, missing("user")
	case (c.AccessKeyID == "") != (c.SecretAccessKey == ""):
		return nil, errors.New("access_key_id and secret_access_key go together; set both in profiles.yml, or neither")
	}
	options := []func(*awsconfig.LoadOptions) error{awsconfig.WithRegion(cmp.Or(c.Region, region))}
	if c.AccessKeyID != "" {
		options = append(options, awsconfig.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(c.AccessKeyID, c.SecretAccessKey, "")))
	} else {
		options = append(options, awsconfig.WithSharedConfigProfile(c.IAMProfile))
	}
	if c.Method != methodRole {
		options = append(options, awsconfig.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	loaded, err := awsconfig.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the AWS configuration; check iam_profile in profiles.yml: %w", err)
	}
	if loaded.Region == "" {
		return nil, missing("region")
	}
	if _, err := loaded.Credentials.Retrieve(ctx); err != nil {
		return nil, fmt.Errorf("no AWS credentials were found; set iam_profile or access keys in profiles.yml, "+
			"or method: iam_role to use this machine's role: %w", err)
	}
	return &iam{config: c, aws: loaded, target: target}, nil
}

// logIn returns a user and a password that is still good.
func (i *iam) logIn(ctx context.Context) (user, password string, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Until(aws.ToTime(i.latest.expires)) < renewalMargin {
		action, request := i.request()
		err = sqldb.Within(ctx, iamTimeout, func(ctx context.Context) (err error) {
			i.latest, err = request(ctx)
			return err
		})
		if err != nil {
			err = fmt.Errorf("AWS gave no password for %s; check that name and region, and allow %s: %w", i.target, action, err)
		}
	}
	return aws.ToString(i.latest.user), aws.ToString(i.latest.password), err
}

// request picks the call that dbt would make, and names the IAM action that it needs.
func (i *iam) request() (action string, call func(context.Context) (login, error)) {
	switch {
	case i.config.serverless():
		return "redshift-serverless:GetCredentials", i.forWorkgroup
	case i.config.Method == methodRole:
		return "redshift:GetClusterCredentialsWithIAM", i.forRole
	}
	return "redshift:GetClusterCredentials", i.forUser
}

func (i *iam) forWorkgroup(ctx context.Context) (login, error) {
	out, err := redshiftserverless.NewFromConfig(i.aws).GetCredentials(ctx, &redshiftserverless.GetCredentialsInput{
		WorkgroupName: &i.target, DbName: new(i.config.database()),
	})
	if err != nil {
		return login{}, err
	}
	return login{out.DbUser, out.DbPassword, out.Expiration}, nil
}

func (i *iam) forRole(ctx context.Context) (login, error) {
	out, err := redshift.NewFromConfig(i.aws).GetClusterCredentialsWithIAM(ctx, &redshift.GetClusterCredentialsWithIAMInput{
		ClusterIdentifier: &i.target, DbName: new(i.config.database()),
	})
	if err != nil {
		return login{}, err
	}
	return login{out.DbUser, out.DbPassword, out.Expiration}, nil
}

func (i *iam) forUser(ctx context.Context) (login, error) {
	input := &redshift.GetClusterCredentialsInput{
		ClusterIdentifier: &i.target, DbName: new(i.config.database()), DbUser: &i.config.User, AutoCreate: &i.config.Autocreate,
	}
	if len(i.config.DBGroups) > 0 {
		input.DbGroups = i.config.DBGroups
	}
	out, err := redshift.NewFromConfig(i.aws).GetClusterCredentials(ctx, input)
	if err != nil {
		return login{}, err
	}
	return login{out.DbUser, out.DbPassword, out.Expiration}, nil
}
